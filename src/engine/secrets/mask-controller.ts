import type { BrowserContext, Page, Realm } from "../../browser/driver.ts";
import type { MaskSettings, MaskTarget } from "../../injected/api.ts";
import type { ExecutionPlan } from "../../protocol/execution-plan.ts";
import { normalizeWhitespace, toLowerCaseAlphanumeric } from "../../protocol/name-matching.ts";
import { formatPlaceholder } from "../../protocol/placeholders.ts";
import type { Step } from "../../protocol/step.ts";
import type { Target } from "../../protocol/target.ts";
import { findOpaqueTokens } from "../../secrets/credential-patterns.ts";
import { findSecretExtractions } from "../../secrets/extracted-secrets.ts";
import type { Redactor } from "../../secrets/redactor.ts";
import { HIDDEN_PLACEHOLDER, Secret } from "../../secrets/secret.ts";
import { StepError } from "../step-error.ts";
import { createElementQuery } from "../targets/element-query.ts";
import type { TemplateResolver } from "../template-resolver.ts";

/** A shorter line of a masked element, such as a row number, is not redacted elsewhere. */
const MIN_LINE_LENGTH = 3;
/** A longer multi-line text is redacted line by line only. */
const MAX_JOINED_LENGTH = 256;
const STATUS_WORD_PATTERN = /^\p{Lu}\p{Ll}{1,11}[.…]*$/u;
const WHOLE_DOCUMENT: MaskTarget = {
  query: { alternatives: [{}], css: "body" },
  placeholder: HIDDEN_PLACEHOLDER,
  isExtracted: false,
};

const getSelectors = (target: Target | undefined): string[] =>
  typeof target === "object" ? [target.css ?? [], getSelectors(target.within)].flat() : [];

/** Sends the mask targets to each document, and adds the text that they report to the redactor. */
export class MaskController {
  readonly #browserContext: BrowserContext;
  readonly #redactor: Redactor;
  readonly #templates: TemplateResolver;
  readonly #secretExtractions: Set<Step>;
  readonly #secretWidgetSelectors = new Set<string>();
  readonly #targets: (Omit<MaskTarget, "query"> & { target: Target })[];
  #settings?: MaskSettings;

  constructor(
    browserContext: BrowserContext,
    redactor: Redactor,
    templates: TemplateResolver,
    plan: ExecutionPlan,
  ) {
    const extractions = findSecretExtractions(plan.steps.map(({ step }) => step));
    this.#browserContext = browserContext;
    this.#redactor = redactor;
    this.#templates = templates;
    this.#secretExtractions = new Set(extractions);
    this.#targets = [
      ...(plan.mask ?? []).map((target) => ({
        target,
        placeholder: HIDDEN_PLACEHOLDER,
        isExtracted: false,
      })),
      ...extractions.map(({ target, as: name }) => ({
        target,
        placeholder: formatPlaceholder({ scope: "var", name }),
        isExtracted: true,
      })),
    ];
    browserContext.on("realm", (realm) => this.#configureRealm(realm));
    browserContext.on("pageEvent", (event) => {
      if (event.type === "maskedText") {
        for (const text of event.texts) this.#addMaskedText(event.placeholder, text);
      } else if (event.type === "secretWidget") {
        this.#secretWidgetSelectors.add(event.selector);
        this.updateTargets();
      }
    });
  }

  /** Call it before the first step. Returns an error if a target's CSS selector is invalid. */
  async start(page: Page): Promise<StepError | undefined> {
    for (const { target, isExtracted } of this.#targets) {
      for (const selector of getSelectors(target)) {
        const withoutVariables = selector.replace(/<<.*?>>|\{\{.*?\}\}/g, "a");
        if ((await page.mainRealm?.call("isValidSelector", withoutVariables)) !== false) continue;
        return new StepError({
          cause: "nothingProven",
          summary: `The css "${selector}" of ${isExtracted ? "an extract step" : "a mask"} is not a valid selector.`,
          suggestedAction: "Correct it, or identify the element by its visible name.",
        });
      }
    }
    this.updateTargets();
    return undefined;
  }

  /** Call it after a variable changes, since a target can reference one. */
  updateTargets(): void {
    if (this.#targets.length === 0 && this.#secretWidgetSelectors.size === 0) return;
    const targets = this.#targets
      .filter(({ target }) => this.#templates.canResolve(JSON.stringify(target)))
      .map(({ target, ...options }) => ({
        ...options,
        query: createElementQuery(target, this.#templates),
      }));
    this.#settings = { targets, secretWidgetSelectors: [...this.#secretWidgetSelectors] };
    for (const realm of this.#browserContext.pages.flatMap((page) => page.getRealms()))
      this.#configureRealm(realm);
  }

  isSecretExtraction(step: Step): boolean {
    return this.#secretExtractions.has(step);
  }

  /** Adds `text` to the redactor, and also each of its opaque words separately. */
  addSecretText(placeholder: string, text: string): void {
    for (const part of [text, ...findOpaqueTokens(text)]) {
      this.#redactor.addDerivedSecret(new Secret(placeholder, part), {
        withEncodings: placeholder !== HIDDEN_PLACEHOLDER,
      });
    }
  }

  #addMaskedText(placeholder: string, text: string): void {
    const lines = text.split(/[\n\t]/).map(normalizeWhitespace);
    const longLines = lines.filter(
      (line) => toLowerCaseAlphanumeric(line).length >= MIN_LINE_LENGTH,
    );
    const joined = normalizeWhitespace(text);
    const parts = joined.length <= MAX_JOINED_LENGTH ? [...longLines, joined] : longLines;
    for (const part of parts) {
      // Before it shows the secret, the target of an `extract` can show a status such as "Loading".
      const isStatus = placeholder !== HIDDEN_PLACEHOLDER && STATUS_WORD_PATTERN.test(part);
      if (toLowerCaseAlphanumeric(part) !== "" && !isStatus) this.addSecretText(placeholder, part);
    }
  }

  /** Calls reach a realm in order, so this one need not be awaited. */
  #configureRealm(realm: Realm): void {
    const settings = this.#settings;
    if (!settings) return;
    realm.call("configureMasks", settings).catch(() => undefined);
    if (realm.parent) this.#maskIfOwnerIsMasked(realm, settings).catch(() => undefined);
  }

  /** Masks the whole document of a frame inside a masked element, so that it reports its text. */
  async #maskIfOwnerIsMasked(realm: Realm, settings: MaskSettings): Promise<void> {
    if (settings.targets.length === 0 || !(await realm.callOnFrameOwner("isFrameMasked"))) return;
    await realm.call("configureMasks", { ...settings, targets: [WHOLE_DOCUMENT] });
  }
}
