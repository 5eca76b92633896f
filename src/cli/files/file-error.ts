import { UserError } from "../../runtime/user-error.ts";

export interface SourceLocation {
  file: string;
  line: number;
  column: number;
  /** The text of the line. */
  excerpt: string;
}

export interface FileDiagnostic {
  location: SourceLocation;
  message: string;
}

/** Errors with source locations. `message` omits the excerpts, which may contain a secret. */
export class FileError extends UserError {
  readonly diagnostics: FileDiagnostic[];

  constructor(diagnostics: FileDiagnostic[]) {
    super(
      diagnostics
        .map(({ location, message }) => `${location.file}:${location.line}: ${message}`)
        .join("\n"),
    );
    this.diagnostics = diagnostics;
  }
}
