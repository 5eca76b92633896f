import { HushrunClient } from "../client/index.ts";
import {
  createSecretSetting,
  createTextSetting,
  createUrlSetting,
  type SettingValues,
} from "../runtime/setting-factories.ts";
import { UserError } from "../runtime/user-error.ts";

/** Settings shared by the commands that call a coordinator. */
export const connectionSettings = {
  url: createUrlSetting("The coordinator's URL"),
  apiKey: createSecretSetting("The API key for the coordinator"),
  caFile: createTextSetting("FILE", "A private CA certificate to trust, in PEM format"),
};
export type ConnectionSettings = SettingValues<typeof connectionSettings>;

/** The request timeout is `--timeout`, clamped to this range. */
const REQUEST_TIMEOUT_SECONDS = { min: 5, max: 60 };

/** True if `url` or `apiKey` is set, so that a missing one is an error, not a local run. */
export function isRemoteCoordinatorConfigured({ url, apiKey }: ConnectionSettings): boolean {
  return url !== undefined || apiKey !== undefined;
}

async function createFetchWithCa(caFile: string): Promise<typeof fetch> {
  const [{ createFetchWithDispatcher }, { readTextFile }] = await Promise.all([
    import("../net/http-dispatcher.ts"),
    import("./files/file-io.ts"),
  ]);
  const ca = readTextFile(caFile);
  if (!ca.includes("-----BEGIN CERTIFICATE-----")) {
    throw new UserError(`${caFile} contains no PEM certificate.`);
  }
  return createFetchWithDispatcher({ extraCa: ca });
}

/** fetch parses HTTP in WebAssembly, and optimizing that module would delay exit by 100 ms. */
async function disableWasmOptimization(): Promise<void> {
  const { setFlagsFromString } = await import("node:v8");
  // Loads fetch first, because loading takes twice as long after a V8 flag has changed.
  new Headers();
  setFlagsFromString("--liftoff-only");
}

export async function createCoordinatorClient({
  url,
  apiKey,
  caFile,
  timeout = REQUEST_TIMEOUT_SECONDS.max,
}: ConnectionSettings & { timeout?: number }): Promise<HushrunClient> {
  if (!url || !apiKey) {
    const missingVariables = [!url && "HUSHRUN_URL", !apiKey && "HUSHRUN_API_KEY"].filter(Boolean);
    throw new UserError(
      `Set ${missingVariables.join(" and ")}. A coordinator writes its URL and first API key to client.json in its data directory.`,
    );
  }
  // fetch would include `apiKey` in its error message if it is not a valid header value.
  if (!/^[!-~]+$/.test(apiKey.trim())) {
    throw new UserError("HUSHRUN_API_KEY contains a space or another invalid character.");
  }
  const fetch = caFile ? await createFetchWithCa(caFile) : undefined;
  await disableWasmOptimization();
  return new HushrunClient({
    url,
    apiKey: apiKey.trim(),
    fetch,
    timeoutMs:
      Math.max(REQUEST_TIMEOUT_SECONDS.min, Math.min(timeout, REQUEST_TIMEOUT_SECONDS.max)) * 1000,
  });
}
