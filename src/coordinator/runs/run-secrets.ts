import { isUrlAllowed } from "../../protocol/host-patterns.ts";
import { getPlaceholderReferences } from "../../protocol/placeholder-references.ts";
import {
  findPlaceholders,
  formatPlaceholder,
  type Placeholder,
  type PlaceholderScope,
} from "../../protocol/placeholders.ts";
import type { Redacted } from "../../protocol/redacted-text.ts";
import type { RunFailure } from "../../protocol/run-outcome.ts";
import type { RunnerJob } from "../../protocol/runner-job.ts";
import { collectStrings } from "../../secrets/literal-credentials.ts";
import type { TaggedSpan } from "../../secrets/matching/text-spans.ts";
import { getMissingSecretFailure } from "../../secrets/missing-secrets.ts";
import { Redactor } from "../../secrets/redactor.ts";
import { HIDDEN_PLACEHOLDER, Secret, type SecretMap } from "../../secrets/secret.ts";
import {
  type DecryptedEnvironment,
  isLiteralCredential,
} from "../environments/decrypted-environment.ts";
import type { RedactFunction } from "./redaction.ts";

const getNamesInScope = (placeholders: Placeholder[], scope: PlaceholderScope): string[] => [
  ...new Set(
    placeholders.filter((placeholder) => placeholder.scope === scope).map(({ name }) => name),
  ),
];

/** Resolves the secrets that one job references, and detects missing ones. */
export class RunSecretResolver {
  readonly names: { env: string[]; api: string[] };
  readonly #job: RunnerJob;
  readonly #environment: DecryptedEnvironment | undefined;
  readonly #apiSecrets: SecretMap;

  constructor(job: RunnerJob, environment: DecryptedEnvironment | undefined, api: SecretMap) {
    const steps = job.plan.steps.map(({ step }) => step);
    const stagingAuthTexts = [job.gate?.basicAuth, job.gate?.headers].flatMap((part) =>
      Object.values(part ?? {}),
    );
    // In an API credential, `env.` refers to the runner's host, so only `api.` names are collected.
    const hasRequestStep = steps.some(({ action }) => action === "request");
    const credentials = hasRequestStep ? job.api.credentials.map(({ value }) => value) : [];
    const stepPlaceholders = steps.flatMap(getPlaceholderReferences);
    this.names = {
      env: getNamesInScope(
        [...stepPlaceholders, ...stagingAuthTexts.flatMap(findPlaceholders)],
        "env",
      ),
      api: getNamesInScope([...stepPlaceholders, ...credentials.flatMap(findPlaceholders)], "api"),
    };
    this.#job = job;
    this.#environment = environment;
    this.#apiSecrets = api;
  }

  /** True if only a runner that is trusted with secrets may receive this job. */
  get requiresSecrets(): boolean {
    const { gate: stagingAuth, api } = this.#job;
    const hasLiteralCredential = api.credentials.some(({ value }) => isLiteralCredential(value));
    return (
      this.names.env.length + this.names.api.length > 0 ||
      stagingAuth !== undefined ||
      hasLiteralCredential
    );
  }

  /** Returns a failure if a referenced secret is missing or empty. */
  getMissingSecretFailure(): RunFailure | undefined {
    const { env, api } = this.names;
    const environment = this.#environment;
    if (env.length > 0 && !environment) {
      const placeholders = env.map((name) => formatPlaceholder({ scope: "env", name }));
      return {
        cause: "environmentUnfit",
        summary: `The run refers to ${placeholders.join(", ")}, but it has no environment: none was named, and its base URL does not match exactly one.`,
        suggestedAction: `Name the environment that contains the ${env.length > 1 ? "secrets" : "secret"} (environmentId, or --env).`,
      };
    }
    return (
      getMissingSecretFailure("env", env, environment?.secrets, environment?.settings.name) ??
      getMissingSecretFailure("api", api, this.#apiSecrets)
    );
  }

  /**
   * Returns the plaintext of only the referenced secrets. Seal it before sending it to a runner.
   */
  reveal(): { env: Record<string, string>; api: Record<string, string> } {
    const revealByName = (names: string[], secrets?: SecretMap): Record<string, string> =>
      Object.fromEntries(names.map((name) => [name, secrets?.get(name)?.reveal() ?? ""]));
    return {
      env: revealByName(this.names.env, this.#environment?.secrets),
      api: revealByName(this.names.api, this.#apiSecrets),
    };
  }
}

/**
 * Matches a word of up to 11 letters, or any text of up to 3 characters. Such a password is not
 * redacted, because it can also occur in ordinary page text.
 */
const COMMON_WORD_PATTERN = /^\p{L}{1,11}$|^.{1,3}$/u;

export interface SecretSources {
  /** The run's own environment. */
  environment: DecryptedEnvironment | undefined;
  /** All environments of the run's organization. */
  environments: DecryptedEnvironment[];
  api: SecretMap;
  /** The literal passwords in the run's task. */
  passwords?: string[];
}

type NetworkScope = Pick<RunnerJob, "baseUrl"> & {
  networkAllowlist?: string[];
  api?: { baseUrl?: string };
};

/** The stored secrets that the app under test could display, including unreferenced ones. */
export class SecretScope {
  /** The run's own environment, and each one with an origin that the run can reach. */
  readonly environments: DecryptedEnvironment[];
  readonly #apiSecrets: SecretMap;
  readonly #triggerRedactor: Redactor;

  constructor(
    { environment, environments, api, passwords = [] }: SecretSources,
    networkScope: NetworkScope,
  ) {
    const { baseUrl, networkAllowlist = [] } = networkScope;
    const isReachable = (candidate: DecryptedEnvironment): boolean =>
      candidate.matchesUrl(baseUrl) ||
      candidate.matchesUrl(networkScope.api?.baseUrl ?? baseUrl) ||
      isUrlAllowed(networkAllowlist, candidate.settings.baseUrl);
    const reachableEnvironments = environments.filter(
      (candidate) => candidate.id !== environment?.id && isReachable(candidate),
    );
    this.environments = environment
      ? [environment, ...reachableEnvironments]
      : reachableEnvironments;
    this.#apiSecrets = api;
    const distinctPasswords = passwords
      .filter((password) => !COMMON_WORD_PATTERN.test(password))
      .map((password) => new Secret(HIDDEN_PLACEHOLDER, password));
    this.#triggerRedactor = new Redactor([...api.values(), ...distinctPasswords]);
  }

  get redactors(): Redactor[] {
    return [...this.environments.map(({ redactor }) => redactor), this.#triggerRedactor];
  }

  readonly redact = (text: string): Redacted => Redactor.redactWithAll(this.redactors, text);

  /** Returns the possibly overlapping spans of trigger or `environments` secrets in `text`. */
  findSecrets(text: string, environments = this.environments): TaggedSpan<string>[] {
    const redactors = [...environments.map(({ redactor }) => redactor), this.#triggerRedactor];
    return redactors.flatMap((redactor) => redactor.findRegisteredSecrets(text));
  }

  /** Returns the job fields that let a runner mask the secrets that `secretResolver` omits. */
  getMaskingHints(
    job: RunnerJob,
    secretResolver: RunSecretResolver,
  ): Pick<RunnerJob, "hasOtherSecrets" | "literalSecrets"> {
    const { env, api } = secretResolver.reveal();
    const sentValues = new Set(["", ...collectStrings([env, api, job.gate])]);
    const secrets = this.environments.flatMap((environment) => [
      ...environment.secrets.values(),
      ...environment.literalCredentials,
    ]);
    const hasOtherSecrets = [...secrets, ...this.#apiSecrets.values()].some(
      (secret) => !sentValues.has(secret.reveal()),
    );
    if (!hasOtherSecrets) return {};
    const enteredTexts = job.plan.steps.map(({ step }) => (step.action === "upload" ? [] : step));
    const literalSecrets = [...new Set(collectStrings([enteredTexts, job.variables]))].flatMap(
      (text) =>
        this.findSecrets(text).map(({ start, end, value }) => ({
          placeholder: value,
          text: text.slice(start, end),
        })),
    );
    return { hasOtherSecrets, literalSecrets };
  }
}

/** Returns a function that redacts the secrets of all `environments`, and `passwords`. */
export function createCombinedRedactFunction(
  environments: DecryptedEnvironment[],
  passwords: string[] = [],
): RedactFunction {
  const redactors = [
    ...environments.map(({ redactor }) => redactor),
    new Redactor(passwords.map((password) => new Secret(HIDDEN_PLACEHOLDER, password))),
  ];
  return (text) => Redactor.redactWithAll(redactors, text);
}
