const CERTIFICATE_ERROR_KINDS = [
  "untrustedCa",
  "hostnameMismatch",
  "certificateExpired",
  "certificateNotYetValid",
  // Any other verification failure, such as a revoked certificate.
  "certificateInvalid",
] as const;

export type NetworkErrorKind =
  | (typeof CERTIFICATE_ERROR_KINDS)[number]
  | "connectionRefused"
  | "connectionReset"
  | "connectionTimeout"
  | "hostNotFound"
  | "dnsFailure"
  | "noRoute"
  | "unknown";

const KINDS_BY_CODE = new Map<string, NetworkErrorKind>([
  ["ECONNREFUSED", "connectionRefused"],
  ["ECONNRESET", "connectionReset"],
  ["ETIMEDOUT", "connectionTimeout"],
  ["ENOTFOUND", "hostNotFound"],
  ["EAI_AGAIN", "dnsFailure"],
  ["EHOSTUNREACH", "noRoute"],
  ["ENETUNREACH", "noRoute"],
  ["ERR_TLS_CERT_ALTNAME_INVALID", "hostnameMismatch"],
  ["CERT_HAS_EXPIRED", "certificateExpired"],
  ["CERT_NOT_YET_VALID", "certificateNotYetValid"],
]);

/** Includes CERT_SIGNATURE_FAILURE, which results from trusting another CA with the same name. */
const UNTRUSTED_CA_CODE_PATTERN = /SELF_SIGNED|ISSUER|LEAF_SIGNATURE|CERT_SIGNATURE_FAILURE/;
const CERTIFICATE_CODE_PATTERN = /CERT|INVALID_CA/;

/** Classifies a DNS, TCP or TLS failure by `error.code`. Does not inspect `error.cause`. */
export function classifyNetworkError(error: unknown): NetworkErrorKind {
  const code = String((error as NodeJS.ErrnoException | undefined)?.code);
  const kind = KINDS_BY_CODE.get(code);
  if (kind) return kind;
  if (UNTRUSTED_CA_CODE_PATTERN.test(code)) return "untrustedCa";
  return CERTIFICATE_CODE_PATTERN.test(code) ? "certificateInvalid" : "unknown";
}

export function isCertificateError(error: unknown): boolean {
  const errorKind = classifyNetworkError(error);
  return CERTIFICATE_ERROR_KINDS.some((kind) => kind === errorKind);
}
