import { InputError, type InputPath } from "../protocol/input-validation.ts";
import { type ApiErrorCode, ERROR_STATUSES } from "../protocol/operations/error-response.ts";
import { HushrunError } from "../util/errors.ts";

/** An error that is returned to the caller verbatim. `message` must never echo request content. */
export class HttpApiError extends HushrunError {
  readonly code: ApiErrorCode;
  readonly status: number;

  constructor(code: ApiErrorCode, message: string) {
    super(message);
    this.code = code;
    this.status = ERROR_STATUSES[code];
  }
}

export function throwNotFoundError(resourceName: string): never {
  throw new HttpApiError("not_found", `There is no such ${resourceName}.`);
}

export function throwValidationError(path: InputPath, message: string): never {
  throw new InputError([{ path, message }]);
}

export function assertWithinLimit(amount: number, limit: number, unit: string): void {
  if (amount > limit) throw new HttpApiError("too_large", `The limit is ${limit} ${unit}.`);
}

/** Runs `callback` and prefixes the path of each validation issue that it throws with `path`. */
export async function withIssuePathPrefix<Result>(
  path: InputPath,
  callback: () => Result,
): Promise<Awaited<Result>> {
  try {
    return await callback();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    throw new InputError(
      error.issues.map((issue) => ({ ...issue, path: [...path, ...issue.path] })),
    );
  }
}
