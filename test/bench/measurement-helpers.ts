/** Returns the item with the median `getValue`; the upper one if the item count is even. */
export const getMedian = (items, getValue = (item) => item) =>
  items.toSorted((a, b) => getValue(a) - getValue(b))[items.length >> 1];

/** `fraction` is in (0, 1]: 0.99 returns the 99th percentile. */
export const getPercentile = (samples, fraction) =>
  samples.toSorted((a, b) => a - b)[Math.ceil(samples.length * fraction) - 1];

export async function measureDurationMs(operation) {
  const startedAt = performance.now();
  await operation();
  return performance.now() - startedAt;
}

export const createArray = (length, createItem) =>
  Array.from({ length }, (_, index) => createItem(index));
