// Exports and imports web storage and IndexedDB, to reuse a sign-in in a later run.
import type { DatabaseSnapshot, ObjectStoreSnapshot, OriginStorage } from "../api.ts";

/** A database above either limit is an app cache and not sign-in state. */
const MAX_RECORD_COUNT = 1_000;
const MAX_SERIALIZED_LENGTH = 1_000_000;

const promisifyRequest = <Result>(request: IDBRequest<Result>): Promise<Result> =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

/** Whether `value` survives a JSON round trip, unlike a Date, a Blob or a CryptoKey. */
function isJsonSerializable(value: unknown): boolean {
  if (typeof value === "number") return Number.isFinite(value);
  if (typeof value !== "object" || value === null) return typeof value !== "bigint";
  if (Array.isArray(value)) return !value.includes(undefined) && value.every(isJsonSerializable);
  return (
    Object.getPrototypeOf(value) === Object.prototype &&
    Object.values(value).every(isJsonSerializable)
  );
}

async function exportObjectStore(store: IDBObjectStore): Promise<ObjectStoreSnapshot> {
  const indexes = Array.from(store.indexNames, (indexName) => {
    const { name, keyPath, unique, multiEntry } = store.index(indexName);
    return { name, keyPath, unique, multiEntry };
  });
  const [keys, values] = await Promise.all([
    promisifyRequest(store.getAllKeys(null, MAX_RECORD_COUNT + 1)),
    promisifyRequest(store.getAll(null, MAX_RECORD_COUNT + 1)),
  ]);
  const { name, keyPath, autoIncrement } = store;
  return {
    name,
    keyPath,
    autoIncrement,
    indexes,
    records: keys.map((key, index) => [key, values[index]]),
  };
}

/** Returns a copy of the database `name`, or undefined if it is too large or not serializable. */
async function exportDatabase(name: string): Promise<DatabaseSnapshot | undefined> {
  const database = await promisifyRequest(indexedDB.open(name));
  try {
    const storeNames = Array.from(database.objectStoreNames);
    const transaction = database.transaction(storeNames);
    const stores = await Promise.all(
      storeNames.map((storeName) => exportObjectStore(transaction.objectStore(storeName))),
    );
    const records = stores.flatMap((objectStore) => objectStore.records);
    const isSmall =
      records.length <= MAX_RECORD_COUNT && JSON.stringify(records).length <= MAX_SERIALIZED_LENGTH;
    return isSmall && isJsonSerializable(records)
      ? { name, version: database.version, stores }
      : undefined;
  } finally {
    database.close();
  }
}

/** Not awaited: the app's scripts start after this call, and IndexedDB serves requests in order. */
function importDatabase({ name, version, stores }: DatabaseSnapshot): void {
  const openRequest = indexedDB.open(name, version);
  openRequest.onupgradeneeded = ({ oldVersion }) => {
    // Only the app can migrate an existing database from `oldVersion`.
    if (oldVersion > 0) return openRequest.transaction?.abort();
    for (const { name, keyPath, autoIncrement, indexes } of stores) {
      const objectStore = openRequest.result.createObjectStore(name, { keyPath, autoIncrement });
      for (const index of indexes) objectStore.createIndex(index.name, index.keyPath, index);
    }
  };
  openRequest.onsuccess = () => {
    try {
      const transaction = openRequest.result.transaction(
        stores.map((objectStore) => objectStore.name),
        "readwrite",
      );
      for (const { name, keyPath, records } of stores) {
        const objectStore = transaction.objectStore(name);
        objectStore.clear();
        for (const [key, value] of records)
          objectStore.put(value, keyPath === null ? (key as IDBValidKey) : undefined);
      }
    } finally {
      openRequest.result.close();
    }
  };
}

export async function exportOriginStorage(): Promise<OriginStorage> {
  const copies = (await indexedDB.databases()).map(({ name = "" }) =>
    exportDatabase(name).catch(() => undefined),
  );
  return {
    databases: (await Promise.all(copies)).filter((copy) => copy !== undefined),
    localStorage: { ...localStorage },
    sessionStorage: { ...sessionStorage },
  };
}

/** Writes `storage` to this origin. If it is undefined, clears web storage. */
export function importOriginStorage(storage: OriginStorage | undefined): void {
  for (const name of ["localStorage", "sessionStorage"] as const) {
    if (!storage) window[name].clear();
    for (const [key, value] of Object.entries(storage?.[name] ?? {}))
      window[name].setItem(key, value);
  }
  for (const database of storage?.databases ?? []) importDatabase(database);
}
