import { destination, pino } from "pino";
import { Redactor } from "../secrets/redactor.ts";
import { escapeCiCommandsInJson } from "./ci-log-commands.ts";

export type LogLevel = "debug" | "info" | "warn" | "error" | "silent";

type LogFields = Record<string, string | number | boolean | undefined | Error>;
type LogMethod = (message: string, fields?: LogFields) => void;

/** Generated ids that operators search for. A short secret such as `1` must not alter them. */
const UNREDACTED_FIELDS = new Set(["runId", "runnerId"]);

export interface Logger {
  debug: LogMethod;
  info: LogMethod;
  warn: LogMethod;
  error: LogMethod;
  /** Applies `redactor` to every log line, until the returned function is called. */
  addRedactor(redactor: Redactor): () => void;
}

/** Creates a JSON-lines logger on stderr. Fields are flat, so that every string is redacted. */
export function createLogger(name: string, level: LogLevel): Logger {
  // On a full disk, output beyond `maxLength` is dropped, so that logging never fails a run.
  const stderr = destination({ fd: 2, sync: true, maxLength: 2 ** 20 }).on("error", () => {});
  const sink = pino({ name, level, hooks: { streamWrite: escapeCiCommandsInJson } }, stderr);
  const redactors = new Set<Redactor>();
  const redactText = (text: string): string => Redactor.redactWithAll(redactors, text);
  const redactField = (key: string, value: LogFields[string]): LogFields[string] => {
    if (UNREDACTED_FIELDS.has(key)) return value;
    if (value instanceof Error) return redactText(value.message);
    return typeof value === "string" ? redactText(value) : value;
  };
  const createLogMethod =
    (methodLevel: Exclude<LogLevel, "silent">): LogMethod =>
    (message, fields = {}) => {
      if (!sink.isLevelEnabled(methodLevel)) return;
      const entries = Object.entries(fields).map(([key, value]) => [key, redactField(key, value)]);
      sink[methodLevel](Object.fromEntries(entries), "%s", redactText(message));
    };
  return {
    debug: createLogMethod("debug"),
    info: createLogMethod("info"),
    warn: createLogMethod("warn"),
    error: createLogMethod("error"),
    addRedactor(redactor) {
      redactors.add(redactor);
      return () => redactors.delete(redactor);
    },
  };
}
