import { CommanderError } from "commander";
import { summarizeUncaughtError } from "../agent/uncaught-errors.ts";
import { ApiError, UnreachableError } from "../client/errors.ts";
import { UserError } from "../runtime/user-error.ts";
import { redactCredentials } from "../secrets/credential-patterns.ts";
import { EXIT_STATUS } from "./command-definition.ts";
import { type FileDiagnostic, FileError, type SourceLocation } from "./files/file-error.ts";
import { stderr } from "./terminal/terminal-output.ts";
import { bold, dim, getDisplayWidth, red } from "./terminal/terminal-text.ts";
import { getTlsErrorHint } from "./tls-error-hints.ts";

const MAX_DIAGNOSTIC_COUNT = 20;
const MAX_EXCERPT_LENGTH = 200;

function getMessageAndExitStatus(error: unknown): [message: string, exitStatus: number] {
  if (error instanceof UserError) return [error.message, error.exitStatus];
  if (error instanceof UnreachableError) {
    return [error.message + getTlsErrorHint(error), EXIT_STATUS.noVerdict];
  }
  if (error instanceof ApiError) {
    const hint = error.status === 401 ? " Check HUSHRUN_API_KEY." : "";
    return [error.message + hint, error.transient ? EXIT_STATUS.noVerdict : EXIT_STATUS.usage];
  }
  // Never exit status 1: an internal error must not be mistaken for a failed run.
  return [error instanceof Error ? error.message : String(error), EXIT_STATUS.noVerdict];
}

/** Detects a dotenv file that was passed as a scenario, and a literal password in a step. */
function mayContainSecret({ file, excerpt }: SourceLocation): boolean {
  const mentionsCredential = /pass(word|wd|code|phrase)|secret|token|bearer|api.?key/i.test(
    excerpt,
  );
  if (redactCredentials(excerpt) !== excerpt) return true;
  return !/\.(ya?ml|json)$/i.test(file) || (mentionsCredential && !/(env|api)\.\w/.test(excerpt));
}

function printDiagnostics(diagnostics: FileDiagnostic[]): void {
  for (const { location, message } of diagnostics.slice(0, MAX_DIAGNOSTIC_COUNT)) {
    const { file, line, column, excerpt } = location;
    stderr.writeLine(
      red(bold("error: ")),
      bold(`${file}:${line}:${column}: `),
      redactCredentials(message),
    );
    if (excerpt.length > MAX_EXCERPT_LENGTH || mayContainSecret(location)) continue;
    const gutter = " ".repeat(String(line).length);
    stderr.writeLine(dim(`  ${line} | `), excerpt);
    stderr.writeLine(
      dim(`  ${gutter} | `),
      " ".repeat(getDisplayWidth(excerpt.slice(0, column - 1))),
      red("^"),
    );
  }
  if (diagnostics.length > MAX_DIAGNOSTIC_COUNT)
    stderr.writeLine(`and ${diagnostics.length - MAX_DIAGNOSTIC_COUNT} more.`);
}

/** Prints `error` to stderr, and returns the exit status for it. */
export function reportCliError(error: unknown): number {
  // commander has already printed its message or the help.
  if (error instanceof CommanderError)
    return error.exitCode === 0 ? EXIT_STATUS.ok : EXIT_STATUS.usage;
  const [message, exitStatus] = getMessageAndExitStatus(error);
  if (error instanceof FileError) {
    printDiagnostics(error.diagnostics);
    return exitStatus;
  }
  const [firstLine, ...remainingLines] = message.split("\n");
  stderr.writeLine(red(bold("error: ")), firstLine);
  for (const line of remainingLines) stderr.writeLine("       ", line);
  return exitStatus;
}

/** Prints only the type and location of an uncaught `error`, whose message is unredacted. */
export function reportCrash(error: unknown): number {
  if (error instanceof UserError) return reportCliError(error);
  const { kind, at: location } = summarizeUncaughtError(error);
  reportCliError(`hushrun crashed because of a bug: ${kind}${location ? ` at ${location}` : ""}`);
  return EXIT_STATUS.noVerdict;
}
