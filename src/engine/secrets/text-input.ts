/** Restricts the origins at which a secret is entered, and redacts text derived from the input. */

import type { Realm } from "../../browser/driver.ts";
import { ignoreDestroyedRealm } from "../../browser/driver-errors.ts";
import { isUrlAllowed } from "../../protocol/host-patterns.ts";
import { HIDDEN_PLACEHOLDER, Secret } from "../../secrets/secret.ts";
import { formatTruncatedList } from "../message-formatter.ts";
import type { StepContext } from "../step-context.ts";
import { StepError } from "../step-error.ts";
import type { InputValue } from "../template-resolver.ts";

export function createSecretOriginError(subject: string, realm: Realm): StepError {
  const location = realm.origin === "null" ? "a frame that has no origin" : realm.origin;
  return new StepError({
    cause: "environmentUnfit",
    summary: `${subject}: the field is in ${location}, where the environment does not allow its secrets.`,
    suggestedAction:
      "If that origin is trusted with them, add it to the environment's secretOrigins.",
  });
}

/** One text input of a step. It can span several documents if the focus moves between keys. */
export class TextInput {
  readonly #context: StepContext;
  readonly #inputValue: InputValue;
  readonly #isTyped: boolean;
  readonly #trackedRealms = new Set<Realm>();

  private constructor(context: StepContext, inputValue: InputValue, isTyped: boolean) {
    this.#context = context;
    this.#inputValue = inputValue;
    this.#isTyped = isTyped;
  }

  /**
   * `isTyped` means that `dispatch` sends one key per character, so the page receives each prefix.
   */
  static async withInput<Result>(
    context: StepContext,
    inputValue: InputValue,
    { isTyped }: { isTyped: boolean },
    dispatch: (input: TextInput) => Promise<Result>,
  ): Promise<Result> {
    const input = new TextInput(context, inputValue, isTyped);
    try {
      return await dispatch(input);
    } finally {
      // Bypasses `context.injected`, whose signal may have aborted.
      const calls = [...input.#trackedRealms].map((realm) => realm.call("endSecretEntry"));
      await Promise.allSettled(calls);
    }
  }

  /** Whether the text contains a secret. Valid only after `revealText` has been called. */
  get isSensitive(): boolean {
    return this.#trackedRealms.size > 0;
  }

  /**
   * Returns the text to enter in `realm`. Throws if it has a stored secret and the origin is not in
   * `secretOrigins`.
   */
  async revealText(realm: Realm, isPassword: boolean): Promise<string> {
    const { job, redactor } = this.#context.attempt;
    const { secrets } = this.#inputValue;
    if (secrets.length > 0 && !isUrlAllowed(job.secretOrigins, realm.origin)) {
      throw createSecretOriginError(
        `${formatTruncatedList(secrets.map(String))} was not entered`,
        realm,
      );
    }
    const text = this.#inputValue.reveal();
    if (isPassword && !(secrets.length === 1 && secrets[0]?.reveal() === text)) {
      redactor.addDerivedSecret(new Secret(HIDDEN_PLACEHOLDER, text));
    }
    if (!this.#trackedRealms.has(realm)) await this.#trackSecrets(realm, text);
    return text;
  }

  async #trackSecrets(realm: Realm, text: string): Promise<void> {
    const context = this.#context;
    const { redactor, secretFields } = context.attempt;
    // `text` can also contain a literal password, an extracted token or a secret's plain text.
    const embeddedSecrets = redactor
      .find(text)
      .map(({ start, end, value }) => new Secret(value, text.slice(start, end)));
    const secrets = [...this.#inputValue.secrets, ...embeddedSecrets];
    if (secrets.length === 0) return;
    this.#trackedRealms.add(realm);
    const pageText = this.#isTyped
      ? await ignoreDestroyedRealm(context.injected.call(realm, "getPageText", false))
      : undefined;
    for (const secret of secrets) {
      redactor.addSegmentedSecret(secret);
      if (this.#isTyped) redactor.addTypedSecret(secret, pageText?.text ?? "");
    }
    await ignoreDestroyedRealm(context.injected.call(realm, "beginSecretEntry", text));
    secretFields.setLatestSecrets(realm, secrets);
  }
}
