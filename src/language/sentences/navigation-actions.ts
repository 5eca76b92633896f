import type { Step } from "../../protocol/step.ts";
import {
  combineGrammarRules,
  compilePhrasePattern,
  createGrammarRule,
} from "./parser-combinators.ts";
import { parseUrlPhrase, parseValuePhrase } from "./value-parser.ts";

const NAVIGATE_VERBS =
  "go back to|go to|goto|go|navigate back to|navigate to|navigate|browse to|browse|head (?:over )?to|return to|visit|open up|open|load|launch|access|(?:start|begin)(?:ing|ning)?(?: off)? (?:at|on|from)|(?:pull|bring|fire|load|call) up|(?:nav|jump|hop|get|move|proceed|switch|continue|go (?:over|straight|directly)|surf)(?: over)? to|point (?:the|your) browser (?:at|to)|land on|hit|view|reopen|revisit";
const START_PAGE =
  "(?:the )?(?:home ?page|(?:start|landing|main|front) page|app|application|site|website|base url)";
const PAGE_SUFFIX = "(?: (?:the )?(?:current )?(?:page|browser|tab))?";
const TAB_NOUN = "(?:browser )?(?:tab|window|pop-?up(?: window)?)";

/** Parses navigation, history, reload and tab actions. */
export const parseNavigationAction = combineGrammarRules<Step>(
  createGrammarRule(
    `(?:${NAVIGATE_VERBS}):? (.+?)(?: in (?:the|a|your) browser)?`,
    (destination) => {
      const value = compilePhrasePattern(START_PAGE).test(destination)
        ? "./"
        : parseUrlPhrase(destination);
      return value && { action: "navigate", value };
    },
  ),
  createGrammarRule(
    "(?:go |navigate )?(back|forward)(?: (?:a|one) page| to the (?:previous|next) page| in (?:the )?(?:browser|history))?(?<=[ ].*)",
    (direction) => ({
      action: direction.toLowerCase() as "back" | "forward",
    }),
  ),
  createGrammarRule(
    "(?:click|press|hit|use) (?:on )?(?:the )?browser(?:['’]s)? (back|forward|refresh|reload)(?: button)?",
    (buttonName) => ({
      action: (/^re/i.test(buttonName) ? "reload" : buttonName.toLowerCase()) as
        | "back"
        | "forward"
        | "reload",
    }),
  ),
  createGrammarRule(
    "(?:go|return) to the previous page|go one page back|(?:hit|press) back in the browser",
    () => ({ action: "back" }),
  ),
  createGrammarRule(
    `(?:reload|refresh)${PAGE_SUFFIX}|do a (?:reload|refresh)|(?:press|hit) F5`,
    () => ({
      action: "reload",
    }),
  ),
  createGrammarRule(
    `close (?:the |this |that )?(?:current |new )?(?:browser )?(?:tab|window|pop-?up window)`,
    () => ({ action: "closeTab" }),
  ),
  createGrammarRule(
    `(?:switch|go|move|change) to (?:the )?(?:new|newest|other|newly opened|opened) ${TAB_NOUN}|switch tabs?|switch to the pop-?up`,
    () => ({
      action: "switchTab",
    }),
  ),
  createGrammarRule(
    `switch (?:back )?to (?:the )?(?:${TAB_NOUN} (?:titled|named|called|with (?:the )?(?:title|url)|at) (.+)|(.+) (?:browser tab|window))`,
    (trailingName, leadingName) => {
      const value = /^[a-z]/.test(leadingName)
        ? undefined
        : parseValuePhrase(trailingName || leadingName);
      return value && { action: "switchTab", value };
    },
  ),
);
