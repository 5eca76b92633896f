const INTRODUCTORY_WORDS =
  "given(?: that)?|when|then|and|but|firstly|now|finally|lastly|also|please|pls|plz|kindly|just|simply|afterwards|after that|once there|from there|once (?:that['’]s |that is )?done|" +
  "(?:first(?: of all| up)?|second(?:ly)?|next(?: up)?|last(?: of all)?|to (?:start|begin|finish)(?: with)?)(?=$|,| (?:I|go|open|visit|click|press|fill|type|enter|select|log|sign|verify|check) )|" +
  "(?:can|could|would|will) (?:you|u|someone)(?: mind)?|do you mind|I(?:['’]d| would) like (?:you )?to|(?:I|we) (?:want|need) (?:you )?to|you (?:need|have) to|let['’]s|go ahead|start by|begin by";
const GREETINGS =
  "(?:hi|hey|hello|morning|good morning)(?: (?:there|team|all|folks|everyone|guys))?|ok|okay|alright|so|" +
  "(?:a )?quick (?:one|test|check|favou?r|question)(?: for you)?|(?:when(?:ever)?|if) you (?:get|have) (?:a|the) (?:sec|second|moment|minute|chance|time)";
// Matches a test-case label at the start of a clause, such as "Smoke test:" or "TC-12:".
const LABEL =
  "(?:(?:smoke|sanity|regression|quick|simple) )?(?:test|task|todo|action|repro|request|flow|precondition|setup)(?: ?#?\\d+)?(?=:)|(?:steps |how )?to (?:reproduce|repro|test|verify|check)(?=:)|smoke(?=:)|sanity(?: check)?(?=:)|[a-z]{1,5}-?\\d+(?=: )";
const FILLER_PREFIX = new RegExp(
  `^(?:(?:${GREETINGS}|${LABEL}|${INTRODUCTORY_WORDS})(?:[,:!]? |[,:!]?$)){1,4}(?!(?:is|are|should|button|link) )`,
  "i",
);
const ACTOR_PREFIX =
  /^(?:I|we|you|they|he|she|(?:the |an? )?(?:user|customer|visitor|tester|shopper|admin)) (?:(?:then|also|now) )?(?=[a-z])/i;
const THIRD_PERSON =
  /^(?:(go|press|switch|refresh|attach|dismiss|search|launch)es|([a-z-]+[^s\s])s)(?= |$)/;
const PRESENT_PARTICIPLE =
  /^(?:(open|visit|go|click|press|select|enter|fill|reload|refresh|check|tick|pick|hover|verify|confirm|sign)|(log|tap|hit|set)\w|(typ|choos|navigat|mak|ensur))ing(?= )/;
const PAST_TENSE =
  /^(?:have )?(?:(open|visit|click|press|select|enter|fill|check|tick)ed|(type|navigate)d)(?= )/;
export const VERIFY_VERBS =
  "(?:verify|assert|check|double[- ]check|confirm|ensure|make (?:sure|certain)|be sure|validate|expect|observe|notice|(?:test|note)(?= that)|see)";

/** Whether `text` needs no step: a phrase such as "thanks", or an implicit "open the browser". */
export const isNoOpClause = (text: string): boolean =>
  /^(?:(?:many )?thanks(?: a lot| so much| in advance)?|thank you|thx|ty|ta|cheers|please|that['’]s (?:it|all)|(?:open|launch|start) (?:the|a|your) browser)[!?]?$/i.test(
    text,
  );

/** Removes leading greetings, labels and introductory words, and a trailing "please". */
export const stripFillerWords = (text: string): string =>
  text.replace(FILLER_PREFIX, "").replace(/ (?:please|for me)\??$/, "");

/**
 * Rewrites "After opening /cart" as "opening /cart". Use only at the start of a sentence: elsewhere
 * "after" changes the order of the steps.
 */
export const stripAfterPrefix = (text: string): string =>
  text.replace(/^after (?=[a-z]+ing )/i, "");

/** Rewrites "The user clicks Save", "clicking Save" and "I have clicked Save" as "click Save". */
export function toImperative(text: string): string {
  const command = text.replace(ACTOR_PREFIX, "");
  // PAST_TENSE applies only after an ACTOR_PREFIX: without one, "selected" is an adjective.
  return (command === text ? command : command.replace(PAST_TENSE, "$1$2"))
    .replace(
      PRESENT_PARTICIPLE,
      (_, regularStem, doubledConsonantStem, silentEStem) =>
        regularStem ?? doubledConsonantStem ?? `${silentEStem}e`,
    )
    .replace(THIRD_PERSON, "$1$2");
}
