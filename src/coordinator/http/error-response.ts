import type { FastifyReply, FastifyRequest } from "fastify";
import {
  formatInputPath,
  InputError,
  type ValidationIssue,
} from "../../protocol/input-validation.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { ERROR_STATUSES, type ErrorResponse } from "../../protocol/operations/error-response.ts";
import type { Logger } from "../../runtime/logger.ts";
import { toError } from "../../util/errors.ts";
import type { ApiCaller } from "../access/authenticator.ts";
import { HttpApiError } from "../api-errors.ts";
import type { EnvironmentStore } from "../environments/environment-store.ts";
import type { RedactFunction } from "../runs/redaction.ts";
import { createCombinedRedactFunction } from "../runs/run-secrets.ts";
import { CorruptRecordError } from "../store/corrupt-record-error.ts";

const MAX_DETAIL_COUNT = 50;
// The error codes of SQLite, the file system and PostgreSQL.
const DISK_FULL_CODE_PATTERN = /^(SQLITE_FULL|ENOSPC|EDQUOT|53100)$/;
const DATABASE_UNAVAILABLE_CODE_PATTERN =
  /^(SQLITE_(IOERR|BUSY|READONLY).*|ECONN.+|EPIPE|ETIMEDOUT|08...|57P0.)$/;

function toHttpApiError(thrown: unknown, log: Logger): HttpApiError {
  if (thrown instanceof HttpApiError) return thrown;
  const { code = "", statusCode = 500 } = thrown as { code?: string; statusCode?: number };
  if (statusCode === 413) {
    return new HttpApiError(
      "too_large",
      `The request body exceeds the size limit (at most ${LIMITS.bodyBytes} bytes).`,
    );
  }
  if (statusCode < 500)
    return new HttpApiError("invalid_request", "The HTTP request is malformed.");
  log.error("A request failed", { code, error: toError(thrown) });
  if (thrown instanceof CorruptRecordError) return new HttpApiError("internal", thrown.message);
  if (DISK_FULL_CODE_PATTERN.test(code)) {
    const message =
      "The coordinator's disk is full, so nothing was stored. Free some space and try again.";
    return new HttpApiError("storage_unavailable", message);
  }
  if (DATABASE_UNAVAILABLE_CODE_PATTERN.test(code)) {
    const message =
      "The coordinator cannot use its database: it is unreachable, or its disk is full or failing.";
    return new HttpApiError("storage_unavailable", message);
  }
  return new HttpApiError(
    "internal",
    "Internal error in the coordinator. See its log for the cause.",
  );
}

/** Also truncates each path key after `=`: it can be a `NAME=value` line with an unknown secret. */
function redactIssue({ path, message }: ValidationIssue, redact: RedactFunction): ValidationIssue {
  const redactKey = (key: string): string => redact(key).replace(/=.+/s, "=…");
  return {
    path: path.map((part) => (typeof part === "string" ? redactKey(part) : part)),
    message: redact(message),
  };
}

/** Redacts the issues: they can quote a sentence or a key that contains a stored secret. */
async function toValidationErrorBody(
  error: InputError,
  environments: EnvironmentStore,
  caller: ApiCaller | undefined,
): Promise<ErrorResponse["error"]> {
  const redact = createCombinedRedactFunction(
    caller ? await environments.list(caller.organizationId) : [],
  );
  const issues = error.issues.slice(0, MAX_DETAIL_COUNT).map((issue) => redactIssue(issue, redact));
  return {
    code: "invalid_request",
    message: new InputError(issues).message,
    details: issues.map((issue) => ({ field: formatInputPath(issue.path), ...issue })),
  };
}

type ErrorHandler = (
  thrown: unknown,
  request: FastifyRequest,
  reply: FastifyReply,
) => Promise<FastifyReply>;

export function createErrorHandler(log: Logger, environments: EnvironmentStore): ErrorHandler {
  const toErrorBody = (thrown: unknown): ErrorResponse["error"] => {
    const { code, message } = toHttpApiError(thrown, log);
    return { code, message };
  };
  return async (thrown, request, reply) => {
    const error =
      thrown instanceof InputError
        ? await toValidationErrorBody(thrown, environments, request.requestContext?.caller).catch(
            toErrorBody,
          )
        : toErrorBody(thrown);
    const status = ERROR_STATUSES[error.code];
    if (status === 401) reply.header("www-authenticate", "Bearer");
    if (status === 429) reply.header("retry-after", "60");
    // Closing the connection during an upload would give the client EPIPE instead of this response.
    if (status === 413) reply.removeHeader("connection");
    return reply.code(status).type("application/json").send({ error });
  };
}
