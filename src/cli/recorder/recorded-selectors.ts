import type { Target } from "../../protocol/target.ts";
import type { RecordedStep } from "./devtools-recording.ts";

const ARIA_SELECTOR_PATTERN = /^aria\/(.*?)(?:\[role="([\w-]+)"\])?$/s;
const TEST_ID_SELECTOR_PATTERN = /^\[data-(?:testid|test-id|test|qa|cy)=['"]?([^'"\]]+)['"]?\]$/;
const NON_CSS_SELECTOR_PATTERN = /^(aria|text|xpath)\//;

export function getSelectorChains({ selectors = [] }: RecordedStep): string[][] {
  return selectors.map((selector) => [selector].flat());
}

/** Uses the innermost named element, because `chain` may end in a control's unnamed icon. */
function toAccessibleNameTarget(chain: string[]): Target | undefined {
  const namedElements = chain.flatMap((selector) => {
    const [, name, role] = ARIA_SELECTOR_PATTERN.exec(selector) ?? [];
    return name?.trim() ? { name: name.trim(), role } : [];
  });
  const [element, container] = namedElements.reverse();
  if (!element) return undefined;
  const role = element.role === "generic" ? undefined : element.role;
  return role || container ? { name: element.name, role, within: container?.name } : element.name;
}

/** Chooses a target in this order: accessible name, test id, short text, CSS selector. */
export function selectStepTarget(
  step: RecordedStep,
  isSafe: (text: string) => boolean,
): Target | undefined {
  const chains = getSelectorChains(step).filter((chain) => chain.every(isSafe));
  const leafSelectors = chains.map((chain) => (chain.at(-1) ?? "").replace(/^pierce\//, ""));
  // For a field, the Recorder's `text/` selector is the text that was entered into it.
  const textSelector =
    step.type === "change"
      ? undefined
      : leafSelectors.find((selector) => /^text\/\s*\S/.test(selector));
  const testId = leafSelectors
    .map((selector) => TEST_ID_SELECTOR_PATTERN.exec(selector)?.[1])
    .find(Boolean);
  const css = leafSelectors.find(
    (selector) => selector && !NON_CSS_SELECTOR_PATTERN.test(selector),
  );
  // The Recorder truncates long text in mid-word, and truncated text matches no element.
  const completeText =
    textSelector && textSelector.length - "text/".length < 12
      ? textSelector.slice("text/".length).trim()
      : undefined;
  return (
    chains.map(toAccessibleNameTarget).find(Boolean) ??
    (testId ? { testId } : undefined) ??
    completeText ??
    (css ? { css } : undefined)
  );
}

export function targetsSelectElement(step: RecordedStep): boolean {
  return getSelectorChains(step)
    .flat()
    .some(
      (selector) =>
        /(^|[\s>/])select(\W[^\s>/]*)?$/.test(selector) && !/^(aria|text)\//.test(selector),
    );
}
