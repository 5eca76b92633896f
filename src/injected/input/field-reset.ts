// Detects fills that are lost when a page re-renders its form during startup. A field that the page
// clears in an input event handler is not reported, because that is the app's behavior.

import type { TextFieldElement } from "../dom/element-roles.ts";

const fills = new Map<number, { field: TextFieldElement; previousValue: string }>();
let intactFillIds: number[] = [];

function isFillReset(fillId: number): boolean {
  const { field, previousValue } = fills.get(fillId) ?? {};
  return (
    field !== undefined &&
    (!field.isConnected || field.value === "" || field.value === previousValue)
  );
}

function snapshotIntactFills(): void {
  intactFillIds = [...fills.keys()].filter((fillId) => !isFillReset(fillId));
}

function discardFillsResetByHandlers(): void {
  for (const fillId of intactFillIds.filter(isFillReset)) fills.delete(fillId);
}

export function recordFieldFill(
  fillId: number,
  field: TextFieldElement,
  previousValue: string,
): void {
  for (const [earlierId, fill] of fills) if (fill.field === field) fills.delete(earlierId);
  if (field.isConnected && field.value !== "" && field.value !== previousValue)
    fills.set(fillId, { field, previousValue });
  for (const type of ["input", "change", "focusout"]) {
    addEventListener(type, snapshotIntactFills, true);
    addEventListener(type, discardFillsResetByHandlers);
  }
}

/** Returns the ids of the fills that the page has reset. Each id is returned once. */
export function takeResetFillIds(): number[] {
  const resetFillIds = [...fills.keys()].filter(isFillReset);
  for (const fillId of resetFillIds) fills.delete(fillId);
  return resetFillIds;
}
