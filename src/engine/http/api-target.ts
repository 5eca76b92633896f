import type { EgressPolicy } from "../../egress/policy.ts";
import { getPlaceholderNames } from "../../protocol/placeholder-references.ts";
import { formatPlaceholder, type Placeholder } from "../../protocol/placeholders.ts";
import type { RunFailure } from "../../protocol/run-outcome.ts";
import type { RunnerJob } from "../../protocol/runner-job.ts";
import type { StepWithAction } from "../../protocol/step.ts";
import type { RunSecrets } from "../../secrets/connection-seal.ts";
import { registerHeaderCredentials } from "../../secrets/http-credentials.ts";
import type { Redactor } from "../../secrets/redactor.ts";
import type { Secret } from "../../secrets/secret.ts";
import { createEnvironmentError, rethrowUnlessStepError, StepError } from "../step-error.ts";
import { getRequiredSecret } from "../template-resolver.ts";
import { buildHttpRequest, type HttpRequest, type PlaceholderResolver } from "./build-request.ts";
import { resolveHeaderCredential } from "./resolve-credential.ts";
import { type HttpResponse, sendHttpRequest } from "./send-request.ts";
import type { StagingAuth } from "./staging-auth.ts";

export interface ApiTargetOptions {
  job: Pick<RunnerJob, "api" | "plan" | "variables">;
  secrets: RunSecrets;
  findHostSecret(name: string, origin: string): Secret | undefined;
  redactor: Redactor;
  policy: EgressPolicy;
  stagingAuth?: StagingAuth;
}

/** Unredacted, so that assertions evaluate the response as received. */
export interface ApiResponse {
  url: string;
  status: number;
  text: string;
  /** Absent if the body is not JSON. */
  json: unknown;
}

const REDIRECT_STATUSES = new Set([301, 302, 303, 307, 308]);
const MAX_REDIRECT_COUNT = 20;

/** Sends a run's `request` steps, and restricts the API secrets to the API's origin. */
export class ApiTarget {
  readonly #options: ApiTargetOptions;
  readonly #origin: string;
  readonly #credentials: [name: string, value: Secret][] = [];

  /** Call it before the first step. Returns a failure if a secret is missing or not allowed. */
  static create(options: ApiTargetOptions): ApiTarget | RunFailure {
    try {
      return new ApiTarget(options);
    } catch (error) {
      return rethrowUnlessStepError(error);
    }
  }

  private constructor(options: ApiTargetOptions) {
    const { job, secrets, redactor } = options;
    this.#options = options;
    this.#origin = new URL(job.api.baseUrl).origin;
    for (const secret of secrets.api.values()) redactor.add(secret);
    const requestSteps = job.plan.steps
      .map(({ step }) => step)
      .filter(({ action }) => action === "request");
    if (requestSteps.length === 0) return;
    for (const name of getPlaceholderNames(requestSteps, "api")) {
      getRequiredSecret(secrets, { scope: "api", name });
    }
    const resolvePlaceholder = (placeholder: Placeholder): Secret | string =>
      this.#resolveCredentialPlaceholder(placeholder);
    this.#credentials = job.api.credentials.map(({ header, value }) => [
      header.toLowerCase(),
      resolveHeaderCredential(value, `api.${header}`, resolvePlaceholder, redactor),
    ]);
  }

  /** `resolveVariable` resolves `var.` and `run.` placeholders. Rejects only if `signal` aborts. */
  async send(
    step: StepWithAction<"request">,
    { resolveVariable, signal }: { resolveVariable: PlaceholderResolver; signal: AbortSignal },
  ): Promise<{ response: ApiResponse } | { failure: RunFailure }> {
    try {
      return {
        response: await this.#sendWithRedirects(this.#buildRequest(step, resolveVariable), signal),
      };
    } catch (error) {
      return { failure: rethrowUnlessStepError(error) };
    }
  }

  #resolveCredentialPlaceholder(placeholder: Placeholder): Secret | string {
    const { job, secrets, findHostSecret } = this.#options;
    const { scope, name } = placeholder;
    if (scope === "api") return getRequiredSecret(secrets, placeholder);
    if (scope === "var" && Object.hasOwn(job.variables, name)) return job.variables[name] as string;
    if (scope !== "env") {
      const summary = `An API credential names ${formatPlaceholder(placeholder)}, which has no value before the first step.`;
      throw createEnvironmentError(summary, "Set that header in the request step instead.");
    }
    const secret = findHostSecret(name, this.#origin);
    if (secret && !secret.isEmpty) return secret;
    throw createEnvironmentError(
      `The runner has no host secret ${name} that may be sent to ${this.#origin}.`,
      `Set ${name} in the runner's environment, and start it with --host-value ${name}=${this.#origin}.`,
    );
  }

  #buildRequest(
    step: StepWithAction<"request">,
    resolveVariable: PlaceholderResolver,
  ): HttpRequest {
    const { job, secrets } = this.#options;
    const request = buildHttpRequest(step, job.api.baseUrl, (placeholder) =>
      placeholder.scope === "api"
        ? getRequiredSecret(secrets, placeholder).reveal()
        : resolveVariable(placeholder),
    );
    const [name] = getPlaceholderNames([{ ...step, expect: undefined }], "api");
    if (name === undefined || request.url.origin === this.#origin) return request;
    throw createEnvironmentError(
      `<<api.${name}>> may be sent only to the API target, ${this.#origin}, not to ${request.url.origin}.`,
      "Correct the step's url, or targets.api.baseUrl.",
    );
  }

  async #sendWithRedirects(firstRequest: HttpRequest, signal: AbortSignal): Promise<ApiResponse> {
    const { redactor } = this.#options;
    let request = firstRequest;
    // After a cross-origin redirect another site controls the request, so it gets no credentials.
    let isTrusted = true;
    for (let redirectCount = 0; redirectCount <= MAX_REDIRECT_COUNT; redirectCount++) {
      const outgoingRequest = isTrusted ? this.#addCredentials(request) : request;
      const response = await sendHttpRequest(outgoingRequest, this.#options.policy, signal);
      registerHeaderCredentials(redactor, [...request.headers, ...response.headers]);
      for (const text of [request.url.href, response.text]) redactor.registerCredentials(text);
      const nextRequest = this.#getRedirectRequest(request, response);
      if (!nextRequest) return toApiResponse(request, response);
      isTrusted &&= nextRequest.url.origin === request.url.origin;
      request = nextRequest;
    }
    throw new StepError({
      cause: "expectationFalse",
      summary: `${firstRequest.url.host} redirected the request more than ${MAX_REDIRECT_COUNT} times.`,
      suggestedAction: "Look for a redirect loop in the API.",
    });
  }

  /** The step's own headers take precedence, so that a wrong or empty token can be tested. */
  #addCredentials(request: HttpRequest): HttpRequest {
    const secrets = [
      ...(this.#options.stagingAuth?.getRequestHeaders(request.url.href) ?? []),
      ...(request.url.origin === this.#origin ? this.#credentials : []),
    ];
    const credentialHeaders = secrets.map(([name, value]): [string, string] => [
      name,
      value.reveal(),
    ]);
    return { ...request, headers: new Map([...credentialHeaders, ...request.headers]) };
  }

  /**
   * Returns the next request, or undefined if the response is not an HTTP(S) redirect. Across
   * origins it strips unsafe headers, and returns undefined if `location` contains a secret or a
   * body remains.
   */
  #getRedirectRequest(
    request: HttpRequest,
    { status, location }: HttpResponse,
  ): HttpRequest | undefined {
    if (!REDIRECT_STATUSES.has(status) || !location || !URL.canParse(location, request.url.href))
      return;
    const nextRequest = {
      ...request,
      url: new URL(location, request.url),
      headers: new Map(request.headers),
    };
    if (!/^https?:$/.test(nextRequest.url.protocol)) return;
    if (status === 303 ? request.method !== "HEAD" : status < 303 && request.method === "POST") {
      Object.assign(nextRequest, { method: "GET", body: undefined }).headers.delete("content-type");
    }
    if (nextRequest.url.origin === request.url.origin) return nextRequest;
    const containsSecret = (text = ""): boolean =>
      this.#options.redactor.containsStoredSecret(text);
    for (const [name, value] of nextRequest.headers) {
      if (!/^(accept|accept-language|content-type)$/.test(name) || containsSecret(value)) {
        nextRequest.headers.delete(name);
      }
    }
    return containsSecret(location) || nextRequest.body !== undefined ? undefined : nextRequest;
  }
}

function toApiResponse({ url }: HttpRequest, { status, text }: HttpResponse): ApiResponse {
  const response = { url: url.href, status, text };
  try {
    return { ...response, json: JSON.parse(text) };
  } catch {
    return { ...response, json: undefined };
  }
}
