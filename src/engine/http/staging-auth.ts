import type { BrowserContext, RequestInterceptor } from "../../browser/driver.ts";
import { isUrlAllowed } from "../../protocol/host-patterns.ts";
import { formatPlaceholder, type Placeholder } from "../../protocol/placeholders.ts";
import type { RunFailure } from "../../protocol/run-outcome.ts";
import type { RunnerJob } from "../../protocol/runner-job.ts";
import type { RunSecrets } from "../../secrets/connection-seal.ts";
import type { Redactor } from "../../secrets/redactor.ts";
import { Secret } from "../../secrets/secret.ts";
import { createEnvironmentError, rethrowUnlessStepError } from "../step-error.ts";
import { getRequiredSecret } from "../template-resolver.ts";
import { resolveCredential, resolveHeaderCredential } from "./resolve-credential.ts";

interface StagingAuthOptions {
  job: Pick<RunnerJob, "gate" | "secretOrigins">;
  secrets: RunSecrets;
  redactor: Redactor;
}

/** Adds a staging site's basic auth and extra headers to requests, for `job.secretOrigins` only. */
export class StagingAuth {
  readonly #origins: string[];
  readonly #headers: [name: string, value: Secret][];
  readonly #basicAuth?: { username: Secret; password: Secret; header: Secret };

  /** Returns undefined if `job.gate` is unset, or a failure if one of its secrets is missing. */
  static create(options: StagingAuthOptions): StagingAuth | RunFailure | undefined {
    try {
      return options.job.gate && new StagingAuth(options);
    } catch (error) {
      return rethrowUnlessStepError(error);
    }
  }

  private constructor({ job, secrets, redactor }: StagingAuthOptions) {
    const { basicAuth, headers = {} } = job.gate ?? {};
    const resolvePlaceholder = (placeholder: Placeholder): Secret => {
      if (placeholder.scope === "env") return getRequiredSecret(secrets, placeholder);
      const summary = `The gate cannot use ${formatPlaceholder(placeholder)}.`;
      throw createEnvironmentError(summary, "Use text or <<env.NAME>> there.");
    };
    this.#origins = job.secretOrigins;
    this.#headers = Object.entries(headers).map(([name, template]) => [
      name.toLowerCase(),
      resolveHeaderCredential(template, `gate.${name}`, resolvePlaceholder, redactor),
    ]);
    if (!basicAuth) return;
    const username = resolveCredential(basicAuth.username, "gate.username", resolvePlaceholder);
    const password = resolveCredential(
      basicAuth.password,
      "gate.password",
      resolvePlaceholder,
      redactor,
    );
    const encodedCredentials = Buffer.from(`${username.reveal()}:${password.reveal()}`).toString(
      "base64",
    );
    redactor.add(new Secret(password.placeholder, encodedCredentials));
    this.#basicAuth = {
      username,
      password,
      header: new Secret(password.placeholder, `Basic ${encodedCredentials}`),
    };
  }

  /** Returns the headers that a `request` step adds for `url`. */
  getRequestHeaders(url: string): [name: string, value: Secret][] {
    if (!isUrlAllowed(this.#origins, url)) return [];
    return this.#basicAuth
      ? [["authorization", this.#basicAuth.header], ...this.#headers]
      : this.#headers;
  }

  /** Applies to every present and future page, frame and service worker of `browserContext`. */
  installInterceptor(browserContext: BrowserContext): Promise<void> {
    const [headers, basicAuth] = [this.#headers, this.#basicAuth];
    const getExtraHeaders: RequestInterceptor["getExtraHeaders"] = (url) =>
      isUrlAllowed(this.#origins, url)
        ? headers.map(([name, value]) => [name, value.reveal()])
        : undefined;
    const getCredentials: RequestInterceptor["getCredentials"] = (origin) =>
      basicAuth && isUrlAllowed(this.#origins, origin)
        ? { username: basicAuth.username.reveal(), password: basicAuth.password.reveal() }
        : undefined;
    return browserContext.interceptRequests({
      getExtraHeaders: headers.length > 0 ? getExtraHeaders : undefined,
      getCredentials: basicAuth && getCredentials,
    });
  }
}
