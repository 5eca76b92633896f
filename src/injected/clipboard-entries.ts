import { type ClipboardEntry, isTextClipboardEntry } from "./api.ts";

export async function toClipboardEntry(type: string, blob: Blob): Promise<ClipboardEntry> {
  if (isTextClipboardEntry({ type })) return { type, data: await blob.text() };
  const bytes = new Uint8Array(await blob.arrayBuffer());
  return { type, data: btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")) };
}

export function createClipboardBlob(entry: ClipboardEntry): Blob {
  const { type, data } = entry;
  const content = isTextClipboardEntry(entry)
    ? data
    : Uint8Array.from(atob(data), (character) => character.charCodeAt(0));
  return new Blob([content], { type });
}
