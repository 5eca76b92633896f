import type { OperationName, RequestOf, ResponseOf } from "../protocol/operations/index.ts";
import type { CreatedRun, CreateRunRequest, RunResource } from "../protocol/operations/runs.ts";
import type { RunEvent } from "../protocol/run-events.ts";
import { isTerminalStatus } from "../protocol/run-outcome.ts";
import { ApiError, UnreachableError } from "./errors.ts";
import { type FollowOptions, followEvents } from "./follow-events.ts";

export type { RunRecord, RunState } from "../protocol/operations/runs.ts";
export type { RunEvidence, StepEvidence } from "../protocol/run-evidence.ts";
export type { RunStatus } from "../protocol/run-outcome.ts";
export type { Scenario } from "../protocol/scenario.ts";
export type { Step } from "../protocol/step.ts";
export type {
  CreatedRun,
  CreateRunRequest,
  FollowOptions,
  OperationName,
  RequestOf,
  ResponseOf,
  RunEvent,
  RunResource,
};
export { ApiError, UnreachableError };

export interface ClientOptions {
  /** The coordinator's base URL. */
  url: string;
  apiKey: string;
  /** A custom `fetch`, for a private CA or a proxy. */
  fetch?: typeof fetch;
  /** The request timeout; 60,000 by default. It does not apply to event streams. */
  timeoutMs?: number;
}

export interface CallOptions {
  signal?: AbortSignal;
}

type ReportFormat = RunResource["reports"][number]["format"];

const getRunPath = (runId: string): string => `/api/runs/${encodeURIComponent(runId)}`;

async function ensureSuccess(response: Response): Promise<Response> {
  if (response.ok) return response;
  const body = (await response.json().catch(() => undefined)) as { error?: ApiError } | undefined;
  if (typeof body?.error?.message === "string") throw new ApiError(response.status, body.error);
  const message = `${response.url} responded with HTTP ${response.status}, and the body is not a coordinator error response.`;
  throw new ApiError(response.status, { code: "unexpected_response", message });
}

/** A client for a coordinator's public API. Works in Node and in browsers. */
export class HushrunClient {
  readonly url: string;
  readonly #apiKey: string;
  readonly #fetch: typeof fetch;
  readonly #timeoutMs: number;

  constructor(options: ClientOptions) {
    this.url = options.url.replace(/\/+$/, "");
    this.#apiKey = options.apiKey;
    this.#timeoutMs = options.timeoutMs ?? 60_000;
    this.#fetch = options.fetch ?? ((...args) => fetch(...args));
  }

  /** Calls `POST /api/v1/{operation}`. */
  call<Name extends OperationName>(
    operation: Name,
    request: RequestOf<Name>,
    options?: CallOptions,
  ): Promise<ResponseOf<Name>> {
    return this.#requestJson(`/api/v1/${operation}`, request, options);
  }

  /** Starts a saved scenario or a task. The response to a task may contain questions. */
  createRun(request: CreateRunRequest, options?: CallOptions): Promise<CreatedRun> {
    return this.#requestJson("/api/runs", request, options);
  }

  /** Answers a run's questions, in order, which creates a child run. */
  answer(runId: string, answers: string[], options?: CallOptions): Promise<CreatedRun> {
    return this.#requestJson(`${getRunPath(runId)}/clarifications`, { answers }, options);
  }

  getRun(runId: string, options?: CallOptions): Promise<RunResource> {
    return this.#requestJson(getRunPath(runId), undefined, options);
  }

  report(runId: string, format: ReportFormat, options?: CallOptions): Promise<string> {
    const path = `${getRunPath(runId)}/reports/${format}`;
    return this.#withRequestTimeout(options, async (signal) =>
      (await this.#sendRequest(path, undefined, signal)).text(),
    );
  }

  /** Yields each event once, in order, until `run.finished`. Reconnects automatically. */
  events(runId: string, options: FollowOptions = {}): AsyncGenerator<RunEvent> {
    return followEvents(
      (after, signal) =>
        this.#sendRequest(`${getRunPath(runId)}/events?after=${after}`, undefined, signal),
      async (index) => {
        const { status, cursor } = await this.call("run.get", { runId }, options);
        return isTerminalStatus(status) && cursor <= index;
      },
      options,
    );
  }

  /** Downloads the media at `link`. The URL is signed, so the API key is not sent. */
  download(link: string, options?: CallOptions): Promise<Uint8Array> {
    return this.#withRequestTimeout(options, async (signal) => {
      const response = await ensureSuccess(await this.#fetch(link, { signal }));
      return new Uint8Array(await response.arrayBuffer());
    });
  }

  #requestJson<Result>(path: string, body: unknown, options?: CallOptions): Promise<Result> {
    return this.#withRequestTimeout(
      options,
      async (signal) => (await (await this.#sendRequest(path, body, signal)).json()) as Result,
    );
  }

  async #sendRequest(path: string, body: unknown, signal: AbortSignal): Promise<Response> {
    const headers = { authorization: `Bearer ${this.#apiKey}` };
    const postOptions = body !== undefined && {
      method: "POST",
      headers: { ...headers, "content-type": "application/json" },
      body: JSON.stringify(body),
    };
    // `body` may contain secrets, so redirects are never followed.
    return ensureSuccess(
      await this.#fetch(this.url + path, { headers, ...postOptions, redirect: "manual", signal }),
    );
  }

  async #withRequestTimeout<Value>(
    { signal }: CallOptions = {},
    operation: (signal: AbortSignal) => Promise<Value>,
  ): Promise<Value> {
    signal?.throwIfAborted();
    const controller = new AbortController();
    const abortRequest = (): void =>
      controller.abort(new Error(`no response within ${this.#timeoutMs / 1000} s`));
    const timer = setTimeout(abortRequest, this.#timeoutMs);
    signal?.addEventListener("abort", abortRequest);
    try {
      return await operation(controller.signal);
    } catch (error) {
      signal?.throwIfAborted();
      throw error instanceof ApiError ? error : new UnreachableError(this.url, error);
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abortRequest);
    }
  }
}
