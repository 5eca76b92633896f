import { escapeCiCommandsInJson } from "../../runtime/ci-log-commands.ts";
import {
  bold,
  escapeControlCharacters,
  getDisplayWidth,
  padToWidth,
  renderTerminalLine,
  type TerminalText,
} from "./terminal-text.ts";

/** The members of `process.stdout` that TerminalOutput uses. */
export interface TerminalStream {
  isTTY?: boolean;
  columns?: number;
  rows?: number;
  write(chunk: string): unknown;
}

/**
 * All CLI output goes through this class. It escapes scenario and page text, so that the text
 * cannot inject terminal control sequences or CI log commands.
 */
export class TerminalOutput {
  readonly stream: TerminalStream;
  readonly useColors: boolean;
  /** Whether the stream is a terminal outside CI, so that lines may be redrawn. */
  readonly isInteractive: boolean;

  constructor(stream: TerminalStream, env: NodeJS.ProcessEnv = process.env) {
    const isTerminal = Boolean(stream.isTTY) && env.TERM !== "dumb";
    const forceColor = env.FORCE_COLOR ? !/^(0|false)$/.test(env.FORCE_COLOR) : undefined;
    this.stream = stream;
    this.useColors = !env.NO_COLOR && (forceColor ?? isTerminal);
    this.isInteractive = isTerminal && !env.CI;
  }

  format(...text: TerminalText[]): string {
    return renderTerminalLine(text, this.useColors);
  }

  writeLine(...text: TerminalText[]): void {
    this.stream.write(`${this.format(text).trimEnd()}\n`);
  }

  /** Writes `message` and preserves its line breaks. */
  writeLines(message: string): void {
    for (const line of message.split("\n")) this.writeLine(line);
  }

  writeTable(headings: string[], rows: TerminalText[][]): void {
    const allRows = [headings.map((heading) => bold(heading)), ...rows];
    const widths = headings.map((_, columnIndex) =>
      Math.max(...allRows.map((row) => getDisplayWidth(row[columnIndex]))),
    );
    for (const row of allRows)
      this.writeLine(
        row.map((cell, columnIndex) => padToWidth(cell, (widths[columnIndex] ?? 0) + 2)),
      );
  }

  writeJson(value: unknown): void {
    const json = escapeControlCharacters(JSON.stringify(value, null, 2));
    this.stream.write(`${escapeCiCommandsInJson(json)}\n`);
  }
}

export const stdout = new TerminalOutput(process.stdout);
export const stderr = new TerminalOutput(process.stderr);
