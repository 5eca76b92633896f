import type { TerminalOutput } from "./terminal-output.ts";
import { type TerminalText, truncateToWidth } from "./terminal-text.ts";

const SPINNER_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_INTERVAL_MS = 100;

/** Redraws status lines below the permanent output, only if the output is interactive. */
export class TerminalStatusRegion {
  readonly #output: TerminalOutput;
  readonly #renderLines: (spinner: string, rowCount: number) => TerminalText[];
  readonly #timer?: NodeJS.Timeout;
  #liveLineCount = 0;
  #frameIndex = 0;

  constructor(
    output: TerminalOutput,
    renderLines: (spinner: string, rowCount: number) => TerminalText[],
  ) {
    this.#output = output;
    this.#renderLines = renderLines;
    if (!output.isInteractive) return;
    this.#timer = setInterval(() => {
      this.#frameIndex++;
      this.printLines();
    }, FRAME_INTERVAL_MS).unref();
  }

  /** Prints `lines` permanently, and redraws the live lines below them. */
  printLines(...lines: TerminalText[]): void {
    const { columns, rows } = this.#output.stream;
    // A live line that wraps or scrolls off the screen could not be erased.
    const maxRowCount = (rows || 24) - 2;
    const spinner = SPINNER_FRAMES[this.#frameIndex % SPINNER_FRAMES.length] ?? "";
    const renderedLines = this.#output.isInteractive
      ? this.#renderLines(spinner, maxRowCount).slice(-maxRowCount)
      : [];
    const liveLines = renderedLines.map((line) => truncateToWidth(line, (columns || 80) - 1));
    this.#redraw([...lines, ...liveLines], liveLines.length);
  }

  close(): void {
    clearInterval(this.#timer);
    this.#redraw([], 0);
  }

  #redraw(lines: TerminalText[], liveLineCount: number): void {
    const eraseSequence = this.#liveLineCount > 0 ? `\r\x1b[${this.#liveLineCount}A\x1b[J` : "";
    const text =
      eraseSequence + lines.map((line) => `${this.#output.format(line).trimEnd()}\n`).join("");
    this.#liveLineCount = liveLineCount;
    if (text) this.#output.stream.write(text);
  }
}
