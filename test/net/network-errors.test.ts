import assert from "node:assert/strict";
import { test } from "node:test";
import { classifyNetworkError, isCertificateError } from "../../src/net/network-errors.ts";

const CERTIFICATE_CODES = {
  untrustedCa: `DEPTH_ZERO_SELF_SIGNED_CERT SELF_SIGNED_CERT_IN_CHAIN UNABLE_TO_GET_ISSUER_CERT
    UNABLE_TO_GET_ISSUER_CERT_LOCALLY UNABLE_TO_VERIFY_LEAF_SIGNATURE CERT_SIGNATURE_FAILURE`,
  hostnameMismatch: "ERR_TLS_CERT_ALTNAME_INVALID",
  certificateExpired: "CERT_HAS_EXPIRED",
  certificateNotYetValid: "CERT_NOT_YET_VALID",
  certificateInvalid: "CERT_REVOKED INVALID_CA",
};
const OTHER_CODES = {
  connectionRefused: "ECONNREFUSED",
  connectionReset: "ECONNRESET",
  connectionTimeout: "ETIMEDOUT",
  hostNotFound: "ENOTFOUND",
  dnsFailure: "EAI_AGAIN",
  noRoute: "EHOSTUNREACH ENETUNREACH",
  unknown: "EPIPE ERR_SSL_WRONG_VERSION_NUMBER",
};

for (const [kind, codes] of Object.entries({ ...CERTIFICATE_CODES, ...OTHER_CODES })) {
  test(`classifyNetworkError returns ${kind} for its error codes`, () => {
    for (const code of codes.split(/\s+/)) {
      const error = Object.assign(new Error("failed"), { code });
      assert.equal(classifyNetworkError(error), kind, code);
      assert.equal(isCertificateError(error), kind in CERTIFICATE_CODES, code);
    }
  });
}

test("classifyNetworkError ignores the message, and accepts values without a string code", () => {
  for (const error of [
    new Error("CERT_HAS_EXPIRED"),
    { code: 20 },
    "ECONNRESET",
    undefined,
    null,
  ]) {
    assert.equal(classifyNetworkError(error), "unknown");
  }
});
