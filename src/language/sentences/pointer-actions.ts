import type { Step, StepWithAction } from "../../protocol/step.ts";
import { TOGGLE_KINDS, toTarget } from "./element-phrases.ts";
import { parseKeyChord } from "./key-chords.ts";
import {
  combineGrammarRules,
  compilePhrasePattern,
  createGrammarRule,
  type GrammarRule,
  getUniqueResult,
  parseAtSeparators,
} from "./parser-combinators.ts";
import { hasQuotedText, isQuotedText } from "./quote-encoding.ts";
import { parseElementPhrase, parseFieldPhrase, parseTarget } from "./target-parser.ts";

type PointerAction = StepWithAction<"click" | "check">["action"];

// A suffix such as "to submit the form", which explains a click and adds no step.
const PURPOSE_SUFFIX = compilePhrasePattern(
  "(.+?) (?:in order )?to (?:open|close|submit|continue|proceed|save|confirm|expand|collapse|dismiss|reveal|finish|apply|start|log in|sign in|log out|sign out)( (?:the|it|your|changes)(?: [a-z]+){0,2})?",
);

const rewriteBoxAsCheckbox = (text: string): string =>
  text.replace(/(?<=^| )(?<!check |tick )box\b/, "checkbox");

function parsePointerStep(action: PointerAction, text: string): Step | undefined {
  const [, textBeforePurpose, object] = PURPOSE_SUFFIX.exec(text) ?? [];
  const targetText = textBeforePurpose ?? text;
  const element = parseElementPhrase(
    /check$/.test(action) ? rewriteBoxAsCheckbox(targetText) : targetText,
  );
  // "Click to continue" may be the element's full name.
  if (!element || (textBeforePurpose && !object && !element.isExplicit)) return undefined;
  // Ambiguous: these may be the browser's buttons.
  if (/^the (?:back|forward) button$/.test(text)) return undefined;
  return { action, target: toTarget(element) };
}

const createPointerRule = (verbs: string, action: PointerAction): GrammarRule<Step> =>
  createGrammarRule(`(?:${verbs}) (.+)`, (text) => parsePointerStep(action, text));

/** Parses the object of "choose" or "open" as a click or check, if `text` names an element. */
function parseChooseStep(text: string): Step | undefined {
  const element = parseElementPhrase(text);
  if (
    !element ||
    !(element.isExplicit || /^(?:the )?[A-Z]/.test(text)) ||
    / (?:page|screen|from .*)$/.test(text)
  )
    return undefined;
  const isCheckable = element.kind === "checkbox" || element.kind === "radio";

  return { action: isCheckable ? "check" : "click", target: toTarget(element) };
}

function parsePressStep(text: string, targetText: string): Step | undefined {
  const [, name = "", keySuffix] =
    /^(?:the )?(?:key )?(.+?)( key| keys|(?: key)? on (?:the|your) keyboard)?$/i.exec(text) ?? [];
  const value = parseKeyChord(name);
  const mayBeButton =
    /^(?:Delete|Home|End|Insert|.)$/.test(value ?? "") && !keySuffix && !/\bkey /.test(text);
  if (!value || mayBeButton) return undefined;
  if (!targetText) return { action: "press", value };
  const target = parseTarget(targetText);
  return target ? { action: "press", target, value } : undefined;
}

/** Parses a mouse action or a single key press. */
export const parsePointerAction = combineGrammarRules<Step>(
  createPointerRule("(?:(?:double|dbl)[- ]?(?:click|tap))(?: on)?", "doubleClick"),
  createPointerRule("right[- ]?click(?: on)?|open the context menu (?:of|on|for)", "rightClick"),
  createPointerRule(
    "(?:hover|mouse ?over|move the (?:mouse|cursor|pointer))(?: (?:the|your) (?:mouse|cursor))?(?: over| on| to)?",
    "hover",
  ),
  createGrammarRule(
    "(?:press|hit|push|tap|(?:type|send|use)(?=.* key$)) (.+?)(?: (?:in|on|inside) (?!(?:the|your) keyboard)(.+?))?(?: to (?:submit|search|save|confirm|close|send|add)(?: it| the \\w+)?)?",
    parsePressStep,
  ),
  // "Press Delete" may mean the key or the button.
  createGrammarRule(
    "(?:press|hit|push)(?: on)? (.+)",
    (text) =>
      (isQuotedText(text) || !parseKeyChord(text)) &&
      !/ keys?$|\+/.test(text) &&
      parsePointerStep("click", text),
  ),
  createPointerRule(
    "(?:left[- ]|single[- ])?click(?: on| in| into| inside)?:?|tap(?: on)?|(?:use|activate)(?=.* (?:button|link)$)|follow(?=.* link)|focus(?: on)?(?=.* (?:field|box|input))",
    "click",
  ),
  createPointerRule(
    "un-?check|un-?tick|de-?select|unselect|(?:turn|switch|toggle) off|disable(?=.* (?:checkbox|toggle|switch)$)",
    "uncheck",
  ),
  createPointerRule(
    "tick|mark(?=.* checkbox$)|(?:turn|switch|toggle) on|enable(?=.* (?:checkbox|toggle|switch)$)",
    "check",
  ),
  createGrammarRule("(?:turn|switch|toggle) (.+) (on|off)", (text, state) =>
    parsePointerStep(/on/i.test(state) ? "check" : "uncheck", text),
  ),
  createGrammarRule("check(?: off)? (.+)", (text) => {
    const element = parseElementPhrase(rewriteBoxAsCheckbox(text));
    const isCheckable =
      TOGGLE_KINDS.has(element?.kind) || element?.kind === "option" || text === "remember me";
    // "Check the total" is an assertion, not a `check` action.
    const isName =
      !element?.kind &&
      !/^(?:the )?page/.test(text) &&
      (/^[A-Z]/.test(text) || hasQuotedText(text)) &&
      !/ (?:shows?|appears?|works?|loads?|opens?|exists?)\b/.test(text);

    return element && (isCheckable || isName) && { action: "check", target: toTarget(element) };
  }),
  createGrammarRule(
    "(?:clear(?: out)?|empty(?: out)?|erase|(?:wipe|blank)(?: out)?(?=.* (?:field|box|input)$)|(?:delete|remove|clear) (?:all )?the (?:text|value|contents?) (?:in|of|from)) (.+)",
    (text) => {
      const field = parseFieldPhrase(
        text.replace(/^the (?:text|value|contents?) (?:in|of|from) /, ""),
      );
      const isField = field?.kind
        ? field.kind === "field"
        : field?.isExplicit ||
          (/^(?:the )?[A-Z]/.test(text) &&
            !/cart|basket|trash|history|cache|cookies|all/i.test(text));
      return field && isField && { action: "clear", target: toTarget(field) };
    },
  ),
  createGrammarRule(
    "(?:find|locate) (.+)",
    (text) =>
      parseElementPhrase(text)?.kind &&
      /^(?:the )?[^a-z]/.test(text) &&
      parsePointerStep("scroll", text),
  ),
  createGrammarRule("leave (.+) (?:blank|empty)", (text) => parsePointerStep("clear", text)),
  createGrammarRule("scroll (?:down |up )?to the footer", () => ({
    action: "scroll",
    target: { role: "contentinfo" },
  })),
  createGrammarRule(
    "scroll (?:(?:back )?(?:down |up )?(?:the page )?(?:to|until you (?:see|reach)) (.+)|(.+) into view)",
    (scrollToText, intoViewText) => parsePointerStep("scroll", scrollToText || intoViewText),
  ),
  createGrammarRule("drag(?: and drop)? (.+)", (text) =>
    getUniqueResult(
      parseAtSeparators(
        text.replace(/ and drop it /, " "),
        "to|onto|into|on|over",
        (sourceText, destinationText) => {
          const [target, to] = [sourceText, destinationText].map(parseTarget);
          return target && to ? { action: "drag", target, to } : undefined;
        },
      ),
    ),
  ),
  createGrammarRule("submit(?: (?:the )?form)?", () => ({
    action: "click",
    target: { css: "form [type=submit], form button:not([type])" },
  })),
  createGrammarRule(
    "(?:submit(?: the form)?|confirm|save|continue) (?:by (?:clicking|pressing|tapping)(?: on)?|with(?= (?:the )?enter\\b)) (.+)",
    (text) => parsePressStep(text, "") ?? parseChooseStep(text),
  ),
  createGrammarRule(
    "(?:select|choose|pick|open|expand|collapse|toggle|(?:go|switch|navigate) to(?=.* tab$)) (.+)",
    parseChooseStep,
  ),
);
