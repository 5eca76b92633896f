import { readFileSync } from "node:fs";
import type { OperatorNetworkRules } from "../egress/policy.ts";
import { ModelClient } from "../engine/goals/model-client.ts";
import { runAttempt } from "../engine/run-attempt.ts";
import type { AttemptOptions } from "../engine/step-context.ts";
import { StorageStateCache } from "../engine/storage-state-cache.ts";
import { DEFAULTS } from "../protocol/limits.ts";
import { readCaFilesAsPem } from "../runtime/ca-files.ts";
import type { Logger } from "../runtime/logger.ts";
import { UserError } from "../runtime/user-error.ts";
import type { RunSecrets } from "../secrets/connection-seal.ts";
import { Redactor } from "../secrets/redactor.ts";
import { Secret } from "../secrets/secret.ts";
import type { LeasedAttempt } from "./attempt-registry.ts";
import { HostSecrets } from "./host-secrets.ts";
import { createInterruptedResult } from "./interrupted-result.ts";
import { denyControlEndpoints, loadCorporateProxy } from "./network-rules.ts";
import type { AgentSettings } from "./settings.ts";

/** Time allowed beyond `plan.timeoutMs`. It far exceeds cleanup and video encoding time. */
const ATTEMPT_GRACE_MS = 15 * 60_000;

function readModelKey({ modelKey, modelKeyFile }: AgentSettings): Secret | undefined {
  try {
    const key = (modelKeyFile ? readFileSync(modelKeyFile, "utf8") : modelKey)?.trim();
    return key ? new Secret("<<model key>>", key) : undefined;
  } catch (error) {
    throw new UserError(`--model-key-file: ${(error as Error).message}`);
  }
}

function createModel(settings: AgentSettings): ModelClient | undefined {
  const { modelUrl: url, modelName: name, modelProtocol: protocol } = settings;
  if (!url && !name) return undefined;
  if (!url || !name) throw new UserError("--model-url and --model-name must be set together.");
  return new ModelClient({ protocol, url, name, apiKey: readModelKey(settings) });
}

/** Executes leased attempts on the engine, with the operator's settings. */
export class AttemptExecutor {
  readonly #settings: AgentSettings;
  readonly #hostSecrets: HostSecrets;
  readonly #networkRules: OperatorNetworkRules;
  readonly #model?: ModelClient;
  readonly #storageStateCache = new StorageStateCache();
  readonly #log: Logger;

  constructor(settings: AgentSettings, log: Logger) {
    this.#settings = settings;
    this.#hostSecrets = new HostSecrets(settings.hostValue);
    this.#networkRules = {
      allowOnly: settings.allowOnly,
      deny: settings.deny,
      corporateProxy: loadCorporateProxy(),
      ca: readCaFilesAsPem(settings.appCa),
    };
    this.#model = createModel(settings);
    this.#log = log;
    for (const [name] of settings.hostValue) {
      if (!process.env[name]) log.warn(`The --host-value variable ${name} is not set.`);
    }
  }

  get capabilities(): string[] {
    const features = { secrets: this.#settings.secrets, model: this.#model };
    return Object.entries(features).flatMap(([name, isAvailable]) => (isAvailable ? [name] : []));
  }

  /**
   * Resolves once `attempt` is finished or aborted. Runs are denied access to `controlUrls`, the
   * runner's own control endpoints.
   */
  async executeAttempt(
    attempt: LeasedAttempt,
    secrets: RunSecrets,
    controlUrls: string[],
  ): Promise<void> {
    const { supervisor, profile } = attempt.placement;
    const options: Omit<AttemptOptions, "browser"> = {
      job: attempt.job,
      secrets,
      profile,
      findHostSecret: (name, origin) => this.#hostSecrets.findSecret(name, origin),
      findStoredSecrets: attempt.job.hasOtherSecrets
        ? (text) => attempt.findStoredSecrets(text)
        : undefined,
      networkRules: denyControlEndpoints(this.#networkRules, controlUrls),
      storageStateCache: this.#storageStateCache,
      model: this.#model,
      output: attempt,
      signal: attempt.signal,
      log: this.#log,
    };
    // The lease is renewed while the attempt lasts, so a hung attempt would never release its run.
    const timeoutMs = (attempt.job.plan.timeoutMs ?? DEFAULTS.runTimeoutMs) + ATTEMPT_GRACE_MS;
    const timer = setTimeout(
      () => attempt.abortAttempt(createInterruptedResult("internalError")),
      timeoutMs,
    ).unref();
    try {
      const result = await supervisor.withBrowser(
        (browser) => runAttempt({ ...options, browser }),
        () => attempt.abortAttempt(createInterruptedResult("browserLost")),
      );
      attempt.finish(result);
    } catch (error) {
      if (attempt.signal.aborted) return;
      const knownSecrets = [
        ...secrets.env.values(),
        ...secrets.api.values(),
        ...this.#hostSecrets.all,
      ];
      const reason = new Redactor(knownSecrets).redact(String(error)).split("\n")[0];
      this.#log.error("An attempt ended with an unexpected error.", { ...attempt.ref, reason });
      attempt.abortAttempt(createInterruptedResult("internalError"));
    } finally {
      clearTimeout(timer);
    }
  }

  close(): void {
    this.#storageStateCache.clear();
  }
}
