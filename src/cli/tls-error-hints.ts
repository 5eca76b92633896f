import { classifyNetworkError } from "../net/network-errors.ts";

/** Returns a hint if `error` or a cause is an untrusted CA or a hostname mismatch, else "". */
export function getTlsErrorHint(error: unknown): string {
  if (!(error instanceof Error)) return "";
  const kind = classifyNetworkError(error);
  if (kind === "untrustedCa") {
    return "\nSpecify its CA with --ca-file or HUSHRUN_CA_FILE. A coordinator's own CA is ca.pem in its data directory.";
  }
  if (kind === "hostnameMismatch") {
    return "\nUse one of the certificate's host names in HUSHRUN_URL, or start the coordinator with this URL as --public-url.";
  }
  return getTlsErrorHint(error.cause);
}
