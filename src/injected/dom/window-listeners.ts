const listeners: [type: string, listener: (event: Event) => void][] = [];

/** Restores the listeners that `document.open()` removes when it clears the document. */
new MutationObserver(() => {
  for (const [type, listener] of listeners) addEventListener(type, listener, true);
}).observe(document, { childList: true });

/** Adds a capturing window listener that survives `document.open()`. */
export function addWindowListener(type: string, listener: (event: Event) => void): void {
  listeners.push([type, listener]);
  addEventListener(type, listener, true);
}
