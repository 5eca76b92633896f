/** One entry of `doctor --json`. A `problem` prevents runs; a `warning` degrades them. */
export interface DiagnosticResult {
  check: string;
  level: "ok" | "warning" | "problem";
  found: string;
  /** The suggested action. */
  mend?: string;
}

export const createOkDiagnostic = (check: string, message: string): DiagnosticResult => ({
  check,
  level: "ok",
  found: message,
});

export function createWarningDiagnostic(
  check: string,
  message: string,
  suggestedAction: string,
): DiagnosticResult {
  return { check, level: "warning", found: message, mend: suggestedAction };
}

export function createProblemDiagnostic(
  check: string,
  message: string,
  suggestedAction?: string,
): DiagnosticResult {
  return { check, level: "problem", found: message, mend: suggestedAction };
}
