import { UserError } from "../../runtime/user-error.ts";
import { readTextFile } from "./file-io.ts";

// `util.parseEnv` is not used: it silently skips malformed lines and truncates `pa#ss` to `pa`.
const LINE_END_PATTERN = /[^\S\n]*(?:#.*)?(?:\n|$)/y;
const NAME_PATTERN = /[^\S\n]*(?:export[^\S\n]+)?([A-Za-z_][\w.-]*)[^\S\n]*=/y;
const QUOTED_VALUE_PATTERN = /[^\S\n]*(?:"((?:[^"\\]|\\[\s\S])*)"|'([^']*)')/y;
const UNQUOTED_VALUE_PATTERN = /(?![^\S\n]*["'])[^\n]*/y;
const ESCAPE_SEQUENCES: Record<string, string> = { n: "\n", r: "\r", '"': '"', "\\": "\\", $: "$" };

class Scanner {
  readonly #text: string;
  #offset = 0;

  constructor(text: string) {
    this.#text = text;
  }

  get isAtEnd(): boolean {
    return this.#offset === this.#text.length;
  }

  get lineNumber(): number {
    return this.#text.slice(0, this.#offset).split("\n").length;
  }

  consume(pattern: RegExp): RegExpExecArray | undefined {
    pattern.lastIndex = this.#offset;
    const match = pattern.exec(this.#text) ?? undefined;
    this.#offset += match?.[0].length ?? 0;
    return match;
  }
}

function parseDotenvValue(scanner: Scanner): string | undefined {
  const unquoted = scanner.consume(UNQUOTED_VALUE_PATTERN)?.[0];
  if (unquoted !== undefined) return unquoted.replace(/\s#.*/, "").trim();
  const [quoted, doubleQuoted, singleQuoted] = scanner.consume(QUOTED_VALUE_PATTERN) ?? [];
  if (quoted === undefined || !scanner.consume(LINE_END_PATTERN)) return undefined;
  return (
    singleQuoted ??
    doubleQuoted?.replace(
      /\\(.)/g,
      (sequence, character) => ESCAPE_SEQUENCES[character] ?? sequence,
    )
  );
}

/** Parses a dotenv file. An error contains the line number, never the line's text. */
export function readDotenvFile(path: string): Map<string, string> {
  const scanner = new Scanner(readTextFile(path));
  const values = new Map<string, string>();
  const throwSyntaxError = (reason: string): never => {
    throw new UserError(`${path}:${scanner.lineNumber}: ${reason}`);
  };
  while (!scanner.isAtEnd) {
    if (scanner.consume(LINE_END_PATTERN)) continue;
    const name =
      scanner.consume(NAME_PATTERN)?.[1] ?? throwSyntaxError("this line must be NAME=VALUE");
    values.set(
      name,
      parseDotenvValue(scanner) ?? throwSyntaxError(`the value of ${name} has mismatched quotes`),
    );
  }
  return values;
}

/** `NAME=` is an unset template entry, so every command treats it as absent. */
export function omitEmptyValues(values: Map<string, string>): Map<string, string> {
  return new Map([...values].filter(([, value]) => value !== ""));
}
