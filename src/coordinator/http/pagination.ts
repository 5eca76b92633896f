const DEFAULT_PAGE_SIZE = 50;

/** Fetches one page of rows ordered by id. It requests `limit + 1` rows to detect a next page. */
export async function fetchPaginatedRows<Row extends { id: string }>(
  { limit = DEFAULT_PAGE_SIZE }: { limit?: number },
  fetchRows: (limit: number) => Promise<Row[]>,
): Promise<{ rows: Row[]; nextCursor?: string }> {
  const fetchedRows = await fetchRows(limit + 1);
  const rows = fetchedRows.slice(0, limit);
  return { rows, nextCursor: fetchedRows.length > limit ? rows.at(-1)?.id : undefined };
}
