// The implementation of `PageCalls` and `FrameOwnerCalls` (api.ts).

export { resolveClipboardRead, simulatePasteShortcut } from "./clipboard.ts";
export { waitForNextTask } from "./dom/task-scheduling.ts";
export { checkActionability, resolvePointInParentFrame } from "./input/actionability.ts";
export {
  focusActiveElement,
  getFocusInfo,
  insertText,
  isActiveElementChecked,
  isFrameFocused,
  openFileChooser,
  replaceFieldText,
  selectOption,
  setPickerValue,
  typeOptionFilter,
} from "./input/field-input.ts";
export { takeResetFillIds } from "./input/field-reset.ts";
export { releasePointerGuard } from "./input/pointer-guard.ts";
export { scrollContainersDown } from "./input/scroll-containers.ts";
export {
  configureMasks,
  isFrameMasked,
  isValidSelector,
  resolveMaskedElements,
} from "./mask/mask-targets.ts";
export * from "./mask/screenshot-calls.ts";
export { beginSecretEntry, endSecretEntry } from "./mask/secret-fields.ts";
export { getPageOutline } from "./page-outline.ts";
export { findSameRoleFingerprints } from "./query/control-fingerprint.ts";
export {
  describeAvailableElements,
  describeMatch,
  findElements,
  findHoverRevealPoint,
} from "./query/find-elements.ts";
export { getVisibleFrameRelations, registerFrameElement } from "./query/frame-relations.ts";
export { beginOptionSelection } from "./query/list-options.ts";
export { findSignInForm } from "./query/sign-in-form.ts";
export {
  pruneTransientTexts,
  startTransientTextRecording,
  waitForDocumentChange,
} from "./read/change-observer.ts";
export { describeInvalidField, inspectMatch } from "./read/inspect-match.ts";
export { consumeRelevantMutations } from "./read/mutation-filter.ts";
export { exportOriginStorage, importOriginStorage } from "./read/origin-storage.ts";
export { getPageContentSummary, getPageLocation, getPageText } from "./read/page-content.ts";
export { endWarmUp, runWarmUp } from "./warm-up.ts";
