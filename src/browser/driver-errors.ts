import { HushrunError } from "../util/errors.ts";

/** The document was navigated away from, removed or closed before a call returned. */
export class RealmDestroyedError extends HushrunError {}

/** The injected script threw. The message can quote the page, so it must be redacted before output. */
export class InjectedScriptError extends HushrunError {}

export class PageClosedError extends HushrunError {}

export class UnknownKeyError extends HushrunError {}

/** The context's requests do not arrive at its proxy, as on a device with no port forwarding. */
export class ProxyUnreachableError extends HushrunError {}

/** Returns the result of `promise`, or undefined if it rejects with `RealmDestroyedError`. */
export async function ignoreDestroyedRealm<Result>(
  promise: Promise<Result>,
): Promise<Result | undefined> {
  try {
    return await promise;
  } catch (error) {
    if (error instanceof RealmDestroyedError) return undefined;
    throw error;
  }
}
