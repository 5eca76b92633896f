import type { LanguageModel } from "ai";
import type { Redacted } from "../../protocol/redacted-text.ts";
import type { Secret } from "../../secrets/secret.ts";
import { HushrunError } from "../../util/errors.ts";

export interface ModelSettings {
  /** `openai` is the chat completions protocol, which llama.cpp, Ollama and vLLM also implement. */
  protocol: "openai" | "anthropic";
  /** The base URL, to which `/chat/completions` or `/messages` is appended. */
  url: string;
  name: string;
  apiKey?: Secret;
}

/** Allows for reasoning tokens before the reply's small JSON object. */
const MAX_REPLY_TOKENS = 4_096;

/**
 * Its message is generic: the original error can contain a provider name, a prompt or an API key.
 */
export class ModelUnavailableError extends HushrunError {}

function describeModelError(error: unknown): string {
  const { lastError = error } = error as { lastError?: unknown };
  const { statusCode = 0 } = lastError as { statusCode?: number };
  if (statusCode === 429) return "is over its rate limit";
  if (statusCode === 401 || statusCode === 403) return "refused the runner's key";
  if (statusCode === 200) return "gave a reply that could not be read";
  return statusCode >= 400 && statusCode < 500 ? "refused the request" : "did not answer";
}

// A redirect would send the API key and the page content to an unconfigured URL.
const fetchWithoutRedirects: typeof fetch = (url, init) =>
  fetch(url, { ...init, redirect: "manual" });

/** Calls a runner's model endpoint. The SDK is imported on the first request. */
export class ModelClient {
  readonly #settings: ModelSettings;

  constructor(settings: ModelSettings) {
    this.#settings = settings;
  }

  async #createLanguageModel(): Promise<LanguageModel> {
    const { protocol, url, name, apiKey } = this.#settings;
    const commonOptions = { baseURL: url, fetch: fetchWithoutRedirects };
    if (protocol === "anthropic") {
      const { createAnthropic } = await import("@ai-sdk/anthropic");
      // If `apiKey` were undefined, the SDK would read one from the host's environment.
      return createAnthropic({ ...commonOptions, apiKey: apiKey?.reveal() ?? "" })(name);
    }
    const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
    return createOpenAICompatible({ ...commonOptions, name: "model", apiKey: apiKey?.reveal() })(
      name,
    );
  }

  async generateReply(system: string, prompt: Redacted, abortSignal: AbortSignal): Promise<string> {
    const [{ generateText }, model] = await Promise.all([
      import("ai"),
      this.#createLanguageModel(),
    ]);
    // The SDK would write its warnings to the console, bypassing the logger.
    globalThis.AI_SDK_LOG_WARNINGS = false;
    try {
      const options = { model, system, prompt, abortSignal, maxOutputTokens: MAX_REPLY_TOKENS };
      return (await generateText(options)).text;
    } catch (error) {
      throw new ModelUnavailableError(describeModelError(error));
    }
  }
}
