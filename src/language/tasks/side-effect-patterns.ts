import { SIDE_EFFECTS, type SideEffect } from "../../protocol/side-effect-policy.ts";

/** Returns a pattern for the base, -s and -ing forms of each verb in space-separated `verbList`. */
function inflectVerbs(verbList: string): string {
  const forms = verbList
    .split(" ")
    .map((verb) => `${verb}(?:e?s)?|${verb.replace(/e$/, "")}${verb.at(-1)}?ing`);
  return `(?:${forms.join("|")})`;
}

const WORD_GAP = "(?: \\S+){0,5}?";
const NOT_AFTER_DETERMINER =
  "(?<!\\b(?:the|an?|my|your|this|that|first|last|latest|new|blog|valid|invalid|by|with|and my) )";
const RECIPIENT =
  "(?:all|every\\w*|each|the|our|my|an?|them|him|her|customers?|users?|support|\\S+@\\S+)";
const ROLE =
  "(?:\\w*admin\\w*|owners?|ownership|moderators?|managers?|editors?|maintainers?|super ?users?|root|roles?|permissions?|privileges?|rights|access)";

const REQUEST_PATTERN_SOURCES: Record<SideEffect, string[]> = {
  payment: [
    inflectVerbs(
      "pay buy purchase donate refund reimburse withdraw subscribe renew upgrade downgrade reorder preorder rent hire lease redeem settle sell invest",
    ),
    `${NOT_AFTER_DETERMINER}${inflectVerbs("charge transfer wire book reserve bill tip bid deposit")}(?! ownership)`,
    `(?:^|(?:to|can|please|then|and) )${inflectVerbs("order")}(?! (?:by|history|number|status|summary|total|is|was)\\b)(?!${WORD_GAP} by )`,
    `${inflectVerbs("place submit complete finish finalize finalise confirm make do process run test try create put issue approve settle send start get")}${WORD_GAP} (?:orders?|payments?|purchases?|check-?out|bookings?|reservations?|transactions?|refunds?|payouts?|payroll|donations?|transfers?|invoices?|subscriptions?|bids?|credit notes?|money|funds|trades?)(?! (?:history|list|number|status|summary|total|details))`,
    `(?:go|walk|run|goes|going) through${WORD_GAP} check-?out|check(?:ing)? out(?! the (?!cart|basket))|(?:^|and |then )check-?out|payment (?:form|details)|top(?:ping)? up|cash out`,
    `(?:send|move|add|spend|give)${WORD_GAP} (?:[$€£]\\d+|\\d+ (?:dollars|euros|pounds|usd|eur|gbp))|(?:sign(?: \\w+)? up for|switch to|move to|get)${WORD_GAP} (?:plan|premium|pro|paid)`,
    "(?:on|with|using) (?:my|our|the saved|the company) (?:\\w+ )?(?:card|visa|paypal)",
  ],
  deletion: [
    `${inflectVerbs("delete erase destroy purge wipe truncate nuke terminate deactivate uninstall prune overwrite shred kill disconnect unenroll offboard")}|deletion|get rid of|(?:tear|take) down|throw (?:away|out)|(?:clean|clear) (?:up|out)|cleanup`,
    `${inflectVerbs("remove")}(?!${WORD_GAP} (?:from (?:\\w+ ){0,2}(?:cart|basket|bag|wishlist)|filters?))`,
    `${NOT_AFTER_DETERMINER}${inflectVerbs("drop bin archive discard trash empty clear flush")}(?![- ]down| it )(?= )(?!${WORD_GAP} (?:cart|basket|filters?|search|field|box|form|selection))`,
    `${inflectVerbs("cancel close void end")}${WORD_GAP} (?:accounts?|subscriptions?|orders?|bookings?|reservations?|plans?|memberships?|appointments?|meetings?|contracts?|workspaces?)`,
  ],
  message: [
    inflectVerbs("send resend dm invite notify broadcast announce tweet remind rsvp"),
    `${NOT_AFTER_DETERMINER}${inflectVerbs("email e-mail mail message text sms ping contact call alert tell forward share post")} (?:${RECIPIENT}|it|to|on|in|this|that|(?!address|field|box|is|and|or|should|form|us)[a-z]+ (?:about|that|to|the|an?|with))`,
    `^${inflectVerbs("email e-mail message text ping contact call")} (?!address|field|box|is|should)\\S+`,
    `${NOT_AFTER_DETERMINER}${inflectVerbs("reply respond comment")} (?:to|on|all)|let${WORD_GAP} know|reach out|write to|follow up with|^(?:ask|answer|mention)`,
    `${inflectVerbs("leave write submit publish add trigger launch fire blast push")}${WORD_GAP} (?:comments?|reviews?|reply|messages?|newsletters?|campaigns?|announcements?|notifications?|e-?mails|tickets?|complaints?|contact form)`,
  ],
  permission: [
    inflectVerbs(
      "grant revoke promote demote elevate ban unban suspend impersonate whitelist allowlist",
    ),
    `kick (?!the|off)\\S+|(?:let|allow)${WORD_GAP} (?:edit|view|access|manage|see)|hand${WORD_GAP} over`,
    `${inflectVerbs("make give change set assign add create remove update edit switch turn transfer take reset hand")}${WORD_GAP} ${ROLE}`,
    `${inflectVerbs("make set switch turn")}${WORD_GAP} (?:public|private)|open up`,
    `${inflectVerbs("disable enable reset remove turn switch bypass")}${WORD_GAP} (?:2fa|mfa|two-factor|sso|authentication)`,
    `${inflectVerbs("block unblock lock unlock disable")}${WORD_GAP} (?:users?|accounts?|members?|out|\\S+@\\S+)|${inflectVerbs("add")}${WORD_GAP} (?:to|as) (?:\\S+ ){0,3}(?:team|group|organi[sz]ation|collaborator|member)`,
  ],
  change: [
    `${inflectVerbs("publish unpublish deploy redeploy merge approve reject restart reboot migrate rotate regenerate unsubscribe")}|shut(?:ting)? ?down|roll(?:ing)? ?(?:back|out)|go live|maintenance mode|factory`,
    `${NOT_AFTER_DETERMINER}${inflectVerbs("reset restore release")}(?!${WORD_GAP} (?:filters?|search|form|notes))`,
    `${inflectVerbs("change update set replace generate create")}${WORD_GAP} (?:passwords?|api keys?|tokens?|prices?|billing|bank|dns|domain)`,
    `${inflectVerbs("change update set edit rename mark move disable enable import export reassign close turn switch apply")}${WORD_GAP} (?:all|every\\w*)(?! filters)`,
    `${inflectVerbs("change update edit run push apply disable enable turn take switch")}${WORD_GAP} (?:production|prod|live site|offline)`,
  ],
};

// Negative lookahead that rejects a keyword in an element's name, such as "the Delete button".
const NOT_BEFORE_ELEMENT_KIND =
  "(?! (?:\\w+ )?(?:button|link|page|icon|tab|field|option|dialog|heading)s?\\b(?<!\\b(?:the|an?|all|this|that|my|every) \\w+))";
const REQUEST_PATTERNS = SIDE_EFFECTS.map(
  (effect) =>
    [
      effect,
      new RegExp(
        `(?<![\\w/@.-])(?:${REQUEST_PATTERN_SOURCES[effect].join("|")})(?![\\w/@-])${NOT_BEFORE_ELEMENT_KIND}`,
        "i",
      ),
    ] as const,
);

const ACTIVE_VERBS_BY_PARTICIPLE: Record<string, string> = {
  sent: "send",
  paid: "pay",
  bought: "buy",
  deleted: "delete",
  removed: "remove",
  placed: "place an order",
  refunded: "refund",
  invited: "invite",
  cancelled: "delete",
  canceled: "delete",
  published: "publish",
};

/** Returns the side effects whose REQUEST_PATTERNS match `text`, in active or passive voice. */
export function findRequestedEffects(text: string): SideEffect[] {
  const activeVoiceText = text.replace(
    /\b(?:(?:can|to|must) be|is|are|gets?) (\w+)/gi,
    (match, verb: string) => ACTIVE_VERBS_BY_PARTICIPLE[verb] ?? match,
  );
  return REQUEST_PATTERNS.filter(([, pattern]) => pattern.test(activeVoiceText)).map(
    ([effect]) => effect,
  );
}

const TOPIC_PATTERNS: Record<SideEffect, RegExp> = {
  payment: /\b(?:orders?|pay\w*|purchases?|charge[sd]?|money|cards?|check-?out|transactions?)\b/i,
  deletion: /\b(?:delet|remov)\w+/i,
  message: /\b(?:e-?mails?|messages?|notifications?|invit\w+|sent)\b/i,
  permission: /\b(?:permissions|roles?|access)\b/i,
  change: /\bchanges\b/i,
};

/**
 * Returns the result of `findRequestedEffects`, plus each side effect whose TOPIC_PATTERNS entry
 * matches `text`. Answers and prohibitions often name an effect by a noun only: "no emails".
 */
export function findMentionedEffects(text: string): SideEffect[] {
  const requested = findRequestedEffects(text);
  return SIDE_EFFECTS.filter(
    (effect) => requested.includes(effect) || TOPIC_PATTERNS[effect].test(text),
  );
}
