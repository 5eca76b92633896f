import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { ApiError, HushrunClient, type ResponseOf } from "../client/index.ts";

const API_KEY_STORAGE_KEY = "hushrun.key";

export interface ConsoleSession {
  client: HushrunClient;
  identity: ResponseOf<"key.whoami">;
}

export const SessionContext = createContext<ConsoleSession | undefined>(undefined);

/** Returns the session from `SessionContext`, which is provided on every page except sign-in. */
export const useSession = (): ConsoleSession => useContext(SessionContext) as ConsoleSession;

const createClient = (apiKey: string): HushrunClient =>
  new HushrunClient({ url: location.origin, apiKey });

const getSignInCode = (hash: string): string | null =>
  new URLSearchParams(hash.slice(1)).get("code");

async function redeemSignInCode(code: string): Promise<void> {
  const response = await fetch("/api/sign-in", {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ code }),
  });
  const body = await response.json();
  if (!response.ok) throw new ApiError(response.status, body.error);
  localStorage.setItem(API_KEY_STORAGE_KEY, body.apiKey);
}

/** Exchanges `apiKey` for an expiring key, so that the browser never stores a long-lived one. */
export async function signInWithKey(apiKey: string): Promise<void> {
  const { url } = await createClient(apiKey.trim()).call("key.createSignInLink", {});
  await redeemSignInCode(getSignInCode(new URL(url).hash) ?? "");
}

/** Restores the session from the sign-in code in the URL fragment, or from the stored API key. */
export async function resumeSession(): Promise<ConsoleSession | undefined> {
  const code = getSignInCode(location.hash);
  if (code) {
    history.replaceState(null, "", "/");
    await redeemSignInCode(code).catch((error) => {
      if (!localStorage.getItem(API_KEY_STORAGE_KEY)) throw error;
    });
  }
  const apiKey = localStorage.getItem(API_KEY_STORAGE_KEY);
  if (!apiKey) return undefined;
  const client = createClient(apiKey);
  return { client, identity: await client.call("key.whoami", {}) };
}

export function signOut(): void {
  localStorage.removeItem(API_KEY_STORAGE_KEY);
  location.reload();
}

/** Returns the message to display for `error`. A 401 response also signs the user out. */
export function handleRequestError(error: unknown): string {
  const isUnauthorized = error instanceof ApiError && error.status === 401;
  if (isUnauthorized && localStorage.getItem(API_KEY_STORAGE_KEY)) signOut();
  return (error as Error).message;
}
