// Both databases bind about 32,000 parameters per statement; the widest row has about 30 columns.
export const MAX_ROWS_PER_STATEMENT = 500;

/** Splits `items` into chunks of at most `chunkSize`. Yields nothing for an empty array. */
export function* splitIntoChunks<Item>(
  items: readonly Item[],
  chunkSize = MAX_ROWS_PER_STATEMENT,
): Iterable<Item[]> {
  for (let offset = 0; offset < items.length; offset += chunkSize)
    yield items.slice(offset, offset + chunkSize);
}
