/**
 * Escapes `text` as regular expression source that is valid with or without the `u` flag. `-` is
 * not escaped, so the result is not literal inside a character class.
 */
export function escapeRegExp(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}
