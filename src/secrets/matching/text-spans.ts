/** The range of a text from `start` to `end` (exclusive), with an associated `value`. */
export interface TaggedSpan<Value> {
  start: number;
  end: number;
  value: Value;
}

/**
 * Sorts `spans` and returns disjoint spans that cover the same offsets. Of equal spans, the first
 * with the lowest rank is kept.
 */
export function resolveSpanOverlaps<Value>(
  spans: TaggedSpan<Value>[],
  getRank: (span: TaggedSpan<Value>) => number = () => 0,
): TaggedSpan<Value>[] {
  const disjointSpans: TaggedSpan<Value>[] = [];
  spans.sort(
    (left, right) =>
      left.start - right.start || right.end - left.end || getRank(left) - getRank(right),
  );
  for (const { start, end, value } of spans) {
    const previous = disjointSpans.at(-1);
    if (!previous || start >= previous.end) disjointSpans.push({ start, end, value });
    else if (value === previous.value) previous.end = Math.max(previous.end, end);
    else if (end > previous.end) disjointSpans.push({ start: previous.end, end, value });
  }
  return disjointSpans;
}

/**
 * Replaces each of the sorted `spans` with its `value`. `offset` is the start of `text` in the
 * spans' coordinates.
 */
export function replaceSpans(text: string, spans: TaggedSpan<string>[], offset = 0): string {
  let result = "";
  let copiedOffset = 0;
  for (const { start, end, value } of spans) {
    result += text.slice(copiedOffset, start - offset) + value;
    copiedOffset = end - offset;
  }
  return result + text.slice(copiedOffset);
}

/** Returns the index of the last element of `sorted` that is at most `limit`. */
export function findFloorIndex(sorted: number[], limit: number): number {
  let [low, high] = [0, sorted.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if ((sorted[middle] as number) <= limit) low = middle;
    else high = middle - 1;
  }
  return low;
}
