import type { ExpectationObject } from "../../protocol/expectation.ts";
import { findPlaceholders } from "../../protocol/placeholders.ts";
import type { Scenario } from "../../protocol/scenario.ts";
import type { Step } from "../../protocol/step.ts";
import type { Target } from "../../protocol/target.ts";
import type { DevToolsRecording, RecordedStep } from "./devtools-recording.ts";
import { RecordedSecrets } from "./recorded-secrets.ts";
import { getSelectorChains, selectStepTarget, targetsSelectElement } from "./recorded-selectors.ts";

export interface RecordingConversionResult {
  scenario: Omit<Scenario, "steps"> & { steps: Step[] };
  /** The recording's first origin. URLs at this origin are relative in the scenario. */
  baseUrl?: string;
  secretNames: string[];
  /** What was skipped or needs review, each prefixed with the number of the recorded step. */
  warnings: string[];
}

const MODIFIER_KEYS = new Set(["Control", "Alt", "Meta", "Shift"]);
const EDITING_KEY_PATTERN = /^(.|Tab|Backspace|Delete|CapsLock|Dead|Home|End|Arrow(Left|Right))$/u;

const isHttpUrl = (url: string): boolean => /^https?:/.test(url) && URL.canParse(url);

const targetsSameElement = (left: RecordedStep, right: RecordedStep): boolean =>
  getSelectorChains(left).some((chain) =>
    getSelectorChains(right).some((otherChain) => otherChain.join() === chain.join()),
  );

/** Whether the next `change` supersedes `step`: a click on the field, a key or partial text. */
function isSupersededByChange(step: RecordedStep, laterSteps: RecordedStep[]): boolean {
  const isTyping = ({ type, key = "" }: RecordedStep): boolean =>
    type === "keyUp" ||
    (type === "keyDown" && (EDITING_KEY_PATTERN.test(key) || MODIFIER_KEYS.has(key)));
  const nextStep = laterSteps.find((laterStep) => !isTyping(laterStep));
  if (nextStep?.type !== "change" || step.assertedEvents?.length) return false;
  return (
    isTyping(step) ||
    (/^(change|click|doubleClick)$/.test(step.type) && targetsSameElement(step, nextStep))
  );
}

class RecordingConverter {
  readonly steps: Step[] = [];
  readonly warnings: string[] = [];
  readonly secrets: RecordedSecrets;
  viewport?: Scenario["viewport"];
  baseUrl?: string;
  readonly #pressedModifiers = new Set<string>();
  #currentTab = "main";
  #stepNumber = 0;
  #isInSecretField = false;

  constructor(steps: RecordedStep[]) {
    this.secrets = new RecordedSecrets(steps);
    for (const [index, step] of steps.entries()) {
      this.#stepNumber = index + 1;
      if (step.type === "keyUp") this.#pressedModifiers.delete(step.key ?? "");
      else if (step.type === "keyDown" && MODIFIER_KEYS.has(step.key ?? ""))
        this.#pressedModifiers.add(step.key ?? "");
      else if (!isSupersededByChange(step, steps.slice(index + 1, index + 200)))
        this.#addStep(step);
    }
  }

  #addWarning(text: string): undefined {
    this.warnings.push(`Step ${this.#stepNumber}: ${text}`);
  }

  #addStep(recordedStep: RecordedStep): void {
    const step = this.#convertStep(recordedStep);
    if (!step) return;
    const tab = recordedStep.target ?? "main";
    if (tab !== this.#currentTab) this.steps.push({ action: "switchTab" });
    this.#currentTab = step.action === "closeTab" ? "main" : tab;
    const navigationUrl =
      recordedStep.assertedEvents?.find(({ type }) => type === "navigation")?.url ?? "";
    const path = isHttpUrl(navigationUrl) ? new URL(navigationUrl).pathname : "";
    if (path && step.action !== "navigate" && this.secrets.isSafe(path))
      step.expect ??= { url: path };
    if (recordedStep.timeout) step.timeoutMs = Math.round(recordedStep.timeout);
    this.steps.push(step);
  }

  #convertStep(step: RecordedStep): Step | undefined {
    const { type, width, height } = step;
    if (type === "setViewport" && width && height && !this.viewport) {
      this.viewport = { width, height };
      return undefined;
    }
    if (type === "navigate") return this.#convertNavigation(step.url ?? "");
    if (type === "keyDown") return this.#convertKeyPress(step.key ?? "");
    if (type === "close") return { action: "closeTab" };
    if (type === "scroll")
      return this.#addWarning("a scroll is skipped; each step scrolls to its own target.");
    if (!/^(click|doubleClick|hover|change|waitForElement)$/.test(type)) {
      return this.#addWarning(`${type} has no equivalent step, and is skipped.`);
    }
    const target = selectStepTarget(step, this.secrets.isSafe);
    if (!target)
      return this.#addWarning(`a ${type} is skipped: its element has no name or CSS selector.`);
    if (typeof target === "object" && target.css)
      this.#addWarning("the element has no name, so a CSS selector is used.");
    this.#isInSecretField = false;
    if (type === "change") return this.#convertChange(step, target);
    if (type === "waitForElement")
      return { action: "assert", target, expect: this.#convertExpectations(step) };
    if (step.button === "secondary") return { action: "rightClick", target };
    if ((step.button ?? "primary") !== "primary")
      return this.#addWarning(`a click with the ${step.button} button is skipped.`);
    if (this.#pressedModifiers.size > 0)
      this.#addWarning(`the ${[...this.#pressedModifiers].join("+")} modifier is omitted.`);
    return { action: type as "click" | "doubleClick" | "hover", target };
  }

  #convertNavigation(rawUrl: string): Step | undefined {
    if (!isHttpUrl(rawUrl)) {
      return this.#addWarning("a navigation to a non-HTTP URL is skipped.");
    }
    const url = new URL(rawUrl);
    this.baseUrl ??= url.origin;
    if (url.origin !== this.baseUrl)
      this.#addWarning(`it navigates to another origin; run with --allow ${url.host}`);
    if (url.password) this.#addWarning("the user name and password in the URL are omitted.");
    const isQuerySafe = this.secrets.isSafe(url.search + url.hash);
    if (!isQuerySafe) this.#addWarning("the URL's query contains a secret, and is omitted.");
    const origin = url.origin === this.baseUrl ? "" : url.origin;
    return {
      action: "navigate",
      value: origin + url.pathname + (isQuerySafe ? url.search + url.hash : ""),
    };
  }

  #convertKeyPress(key: string): Step | undefined {
    const hasOnlyShift = [...this.#pressedModifiers].every((modifier) => modifier === "Shift");
    // `key` may be a character of the secret.
    if (this.#isInSecretField && hasOnlyShift && [...key].length === 1) return undefined;
    return {
      action: "press",
      value: [...this.#pressedModifiers, key === " " ? "Space" : key].join("+"),
    };
  }

  #convertChange(step: RecordedStep, target: Target): Step {
    const { value = "" } = step;
    const name = this.secrets.getPlaceholderName(value);
    this.#isInSecretField = name !== undefined;
    if (name) return { action: "fill", target, value: `<<env.${name}>>` };
    if (targetsSelectElement(step) && value) {
      this.#addWarning(
        "the recording has the option's value; replace it with the label if that differs.",
      );
      return { action: "select", target, value };
    }
    if (findPlaceholders(value).length === 0) return { action: "fill", target, value };
    return { action: "fill", target, valueSpec: { kind: "literal", value } };
  }

  #convertExpectations({
    count = 1,
    operator = ">=",
    visible = true,
    ...step
  }: RecordedStep): ExpectationObject[] {
    if (step.properties) this.#addWarning("the check of the element's properties is omitted.");
    if (operator !== "==" && (operator !== ">=" || count !== 1)) {
      this.#addWarning(`the check count ${operator} ${count} is omitted.`);
    }
    const attributes = Object.entries(step.attributes ?? {})
      .filter(([, value]) => this.secrets.isSafe(value))
      .map(([name, value]) => ({ attribute: { name, value } }));
    const presenceExpectation: ExpectationObject =
      operator === "==" && visible ? { count } : { state: visible ? "visible" : "hidden" };
    return [presenceExpectation, ...attributes];
  }
}

export function convertRecording({
  title,
  steps: recordedSteps,
}: DevToolsRecording): RecordingConversionResult {
  const { steps, warnings, secrets, viewport, baseUrl } = new RecordingConverter(recordedSteps);
  const scenario = { name: title.trim() || "Recording", viewport, steps };
  return { scenario, baseUrl, secretNames: secrets.names, warnings };
}
