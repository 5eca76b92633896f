import { QUOTED } from "./quote-encoding.ts";

// The cache needs no bound: `source` is always a grammar constant, never user input.
function memoizePattern(compile: (source: string) => RegExp): (source: string) => RegExp {
  const cache = new Map<string, RegExp>();
  return (source) =>
    cache.get(source) ?? (cache.set(source, compile(source)).get(source) as RegExp);
}

/** Compiles an anchored, case-insensitive pattern. `%Q` in the source matches one quoted text. */
export const compilePhrasePattern = memoizePattern(
  (source) => new RegExp(`^(?:${source.replaceAll("%Q", QUOTED)})$`, "i"),
);

/** Compiles a pattern for any one of `words`. Case-sensitive, because capitals indicate a name. */
export const compileWordPattern = memoizePattern(
  (words) => new RegExp(`(?:^| )(?:${words})(?= |$)`),
);

const compileSeparatorPattern = memoizePattern((words) => new RegExp(` (?=(${words}) )`, "gi"));

export type GrammarRule<Result> = (text: string) => Result | undefined;

/** `parse` receives the capture groups of `source` ("" if unmatched); a falsy result rejects. */
export function createGrammarRule<Result>(
  source: string,
  parse: (...groups: string[]) => Result | undefined | false | "",
): GrammarRule<Result> {
  return (text) => {
    const groups = compilePhrasePattern(source).exec(text)?.slice(1);
    return (groups && parse(...groups.map((group) => group ?? ""))) || undefined;
  };
}

/** Returns a rule that returns the result of the first matching rule in `rules`. */
export function combineGrammarRules<Result>(...rules: GrammarRule<Result>[]): GrammarRule<Result> {
  return (text) => {
    for (const rule of rules) {
      const result = rule(text);
      if (result !== undefined) return result;
    }
    return undefined;
  };
}

type SplitParser<Result> = (left: string, right: string, separator: string) => Result | undefined;

/** Calls `parse` at each occurrence of `separators` in `text`, and returns its defined results. */
export function parseAtSeparators<Result>(
  text: string,
  separators: string,
  parse: SplitParser<Result>,
): Result[] {
  if (text.search(compileSeparatorPattern(separators)) < 0) return [];
  return [...text.matchAll(compileSeparatorPattern(separators))].flatMap(
    ({ index, 1: separator }) => {
      const right = text.slice(index + (separator as string).length + 2);
      return parse(text.slice(0, index), right, separator as string) ?? [];
    },
  );
}

/** Returns undefined unless there is exactly one result: ambiguous text must not parse. */
export function getUniqueResult<Result>(results: Result[]): Result | undefined {
  return results.length === 1 ? results[0] : undefined;
}
