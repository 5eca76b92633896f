// The RPC types between the engine and the injected script. Page text is unredacted and
// untruncated, because the engine must redact it before it truncates it.

import type { PageOutline } from "../protocol/page-outline.ts";
import type {
  MaskReport,
  MaskSessionOptions,
  TextReadMode,
  TextSnapshot,
  TextSpan,
} from "./mask-messages.ts";

export type * from "./mask-messages.ts";

/** What a target is resolved for, which determines the kinds of element that can match. */
export type QueryIntent =
  | "click"
  | "point"
  | "fill"
  | "keys"
  | "check"
  | "select"
  | "option"
  | "upload"
  | "value"
  | "read"
  | "presence"
  | "absence"
  | "container";

/** One interpretation of a target: `Save button` is a name, or a name and a role. */
export interface QueryAlternative {
  name?: string;
  roles?: readonly string[];
}

export interface ElementQuery {
  alternatives: QueryAlternative[];
  testId?: string;
  css?: string;
  nth?: number;
  within?: ElementQuery;
}

export interface ElementSearchRequest {
  query: ElementQuery;
  intent: QueryIntent;
  /** Keeps all best matches, where the tie-breaking rules would select one. */
  keepAllMatches?: boolean;
}

/** The base of each result of a call that reads a document. */
export interface MetaRefreshInfo {
  /** The `content` of the document's `refresh` meta tag. */
  metaRefresh?: string;
}

/** The best matches in one document, which the script retains for calls that take an `index`. */
export interface FrameMatchResult extends MetaRefreshInfo {
  matchCount: number;
  /** Lower is better. It is comparable across documents. */
  score: number;
  /** The matches are text, not controls or named elements. */
  isTextOnly: boolean;
  /** The name matches only part of a longer text. */
  isPartialMatch: boolean;
  /** The number of invisible matches. `behindModalCount` counts those behind a modal dialog. */
  hiddenCount: number;
  behindModalCount: number;
  isContainerMissing: boolean;
  /** `within` matches another row equally well, and that row has no match. */
  hasDuplicateRow?: boolean;
  hasInvalidSelector?: boolean;
}

/** How a frame's element relates to the latest search in its parent document. */
export interface FrameRelation {
  frameId: string;
  isBehindModal: boolean;
  isInContainer: boolean;
  /** The frame is the only match, or is inside the content that this match labels. */
  isInMatch: boolean;
  /** The frame takes up most of the viewport, or its parent document has no visible text. */
  fillsPage: boolean;
  /** The requested field is the rich-text editor inside the frame. */
  isEditor: boolean;
  precedingMatchCount: number;
}

export interface Point {
  x: number;
  y: number;
}

export interface BoundingBox extends Point {
  width: number;
  height: number;
}

export interface ElementDescription {
  role: string;
  name: string;
  /** The text that distinguishes its row, card or section from the others. */
  context?: string;
}

export type ActionabilityFailure =
  | { kind: "detached" | "disabled" | "readonly" | "moving" | "outOfView" }
  | { kind: "obscured"; obscuredBy: ElementDescription };

export type FieldKind = "text" | "picker" | "editor" | "select" | "file" | "other";

/** An element that can receive input now. The script stores it as its active element. */
export interface ActionableElementInfo extends ElementDescription {
  point: Point;
  box: BoundingBox;
  fieldKind: FieldKind;
  isPassword: boolean;
  /** The element is one field of a segmented input, such as a one-time code. */
  isSingleCharacter: boolean;
  isChecked?: boolean;
  /** The element is a list whose options are already visible. */
  isExpanded: boolean;
  fingerprint?: ControlFingerprint;
}

export interface ActionabilityOptions {
  /** `reachable` (hover) allows a disabled element; `present` (scroll) also an obscured one. */
  requiredState: "usable" | "editable" | "reachable" | "present";
  offset?: Point;
  includeFingerprint?: boolean;
}

/** Identifies a control independently of its name. Its keys are stored in playbooks. */
export interface ControlFingerprint {
  role: string;
  name: string;
  /** The attributes that no other control of its document shares. */
  marks: string[];
  type: string;
  /** The tag and class names of its ancestors. */
  place: string;
  context: string;
  /** The names of the adjacent controls in document order, with "" for the control itself. */
  neighbours: string[];
}

export interface ElementSnapshot extends ElementDescription {
  /** The element's texts. A heading or label also yields the text of the content that it labels. */
  texts: string[];
  /** The text that `extract` stores. */
  extractedText: string;
  values?: string[];
  isPassword: boolean;
  /** The element is or contains a field that received a secret, so its value is not quoted. */
  hasSecret: boolean;
  attributeValue?: string;
  isEnabled: boolean;
  isChecked?: boolean;
  isFocused: boolean;
  box: BoundingBox;
}

export interface PageText extends MetaRefreshInfo {
  /** A block ends in a line feed, and a cell in a tab. */
  text: string;
  /** The page is large, and only the parts that could contain `phrase` were read. */
  isExcerpt: boolean;
  /** The text that has been visible at any time since the latest action. */
  transientTexts: string[];
}

export interface PageLocation extends MetaRefreshInfo {
  title: string;
  url: string;
}

export interface PageContentSummary {
  isBlank: boolean;
  hasFields: boolean;
}

/** The controls of a sign-in page, each as a match `index`. */
export interface SignInForm {
  username?: number;
  password?: number;
  code?: number;
  submit?: number;
  /** A control that opens the form, if the page has none yet. */
  opener?: number;
  alerts: string[];
}

export interface FocusInfo {
  /** The focused element is inside a child frame. */
  isInFrame: boolean;
  isPassword: boolean;
  /** The names of the controls that Enter or Space would activate. */
  controlNames: string[];
}

export interface SelectOptionResult {
  failure?: "missing" | "disabled" | "ambiguous";
  /** The available options, or the ambiguous ones. */
  labels: string[];
}

type KeyPath = string | string[];

export interface ObjectStoreSnapshot {
  name: string;
  keyPath: KeyPath | null;
  autoIncrement: boolean;
  indexes: { name: string; keyPath: KeyPath; unique: boolean; multiEntry: boolean }[];
  records: [key: unknown, value: unknown][];
}

export interface DatabaseSnapshot {
  name: string;
  version: number;
  stores: ObjectStoreSnapshot[];
}

/** An origin's browser storage, except cookies. */
export interface OriginStorage {
  localStorage: Record<string, string>;
  sessionStorage: Record<string, string>;
  databases: DatabaseSnapshot[];
}

/** A target that is masked in screenshots, and whose text is reported for redaction. */
export interface MaskTarget {
  query: ElementQuery;
  placeholder: string;
  /** The target belongs to a secret `extract` step, so only the text that it reads is secret. */
  isExtracted: boolean;
}

export interface MaskSettings {
  targets: MaskTarget[];
  /** Selectors of the widgets, such as terminals, that a secret was typed into in any document. */
  secretWidgetSelectors: string[];
}

/** One representation of the clipboard's content. For an image, `data` is base64. */
export interface ClipboardEntry {
  type: string;
  data: string;
}

export const isTextClipboardEntry = ({ type }: Pick<ClipboardEntry, "type">): boolean =>
  !type.startsWith("image/");

/** The keyboard shortcut that requested a paste. */
export interface PasteShortcut {
  key: string;
  code: string;
  keyCode: number;
  ctrlKey: boolean;
  metaKey: boolean;
  shiftKey: boolean;
}

/** The global function in the isolated world that sends a JSON-encoded event to the engine. */
export const EVENT_BINDING = "hushrunEmit";

/** An event that the injected script sends. It arrives before the result of the current call. */
export type InjectedScriptEvent =
  | { type: "maskedText"; placeholder: string; texts: string[] }
  /** The values of the fields that received the latest secret, in document order. */
  | { type: "secretFields"; values: string[] }
  | { type: "secretWidget"; selector: string }
  | { type: "clipboardWrite"; entries: ClipboardEntry[] }
  /** Answered with `resolveClipboardRead`. */
  | { type: "clipboardRead" };

/** The functions of the injected script. An `index` refers to the matches of the latest search. */
export interface PageCalls {
  findElements(request: ElementSearchRequest): FrameMatchResult;
  getVisibleFrameRelations(): FrameRelation[];
  describeMatch(index: number): ElementDescription | undefined;
  describeAvailableElements(intent: QueryIntent): ElementDescription[];
  findHoverRevealPoint(): Point | undefined;
  findSameRoleFingerprints(role: string): ControlFingerprint[];
  findSignInForm(): SignInForm;
  checkActionability(
    index: number,
    options: ActionabilityOptions,
  ): Promise<ActionableElementInfo | ActionabilityFailure>;
  releasePointerGuard(): boolean;
  focusActiveElement(movesCaretToEnd: boolean): boolean;
  getFocusInfo(): FocusInfo;
  insertText(text: string): boolean;
  replaceFieldText(text: string, fillId: number): "entered" | "unfocused" | "refused";
  setPickerValue(text: string): "entered" | "refused";
  takeResetFillIds(): number[];
  beginSecretEntry(text: string): void;
  endSecretEntry(): void;
  configureMasks(settings: MaskSettings): void;
  isValidSelector(selector: string): boolean;
  simulatePasteShortcut(entries: ClipboardEntry[], key: PasteShortcut): void;
  resolveClipboardRead(entries: ClipboardEntry[] | undefined): void;
  selectOption(label: string): SelectOptionResult;
  isActiveElementChecked(): boolean | undefined;
  inspectMatch(
    index: number,
    attribute?: string,
    includeRow?: boolean,
  ): ElementSnapshot | undefined;
  getPageText(includeGenerated: boolean, phrase?: string): PageText;
  getPageContentSummary(): PageContentSummary;
  getPageLocation(): PageLocation;
  consumeRelevantMutations(phrases: string[]): boolean;
  startTransientTextRecording(): void;
  pruneTransientTexts(keepLatest: boolean): void;
  scrollContainersDown(): Promise<void>;
  describeInvalidField(): (ElementDescription & { validationMessage: string }) | undefined;
  waitForNextTask(): Promise<void>;
  beginOptionSelection(label: string, isOpen: boolean): void;
  typeOptionFilter(text: string): boolean;
  exportOriginStorage(): Promise<OriginStorage>;
  importOriginStorage(storage: OriginStorage | undefined): void;
  openFileChooser(): void;
  getPageOutline(): PageOutline;
  waitForDocumentChange(): Promise<void> | undefined;
  runWarmUp(): Promise<void>;
  endWarmUp(): void;
  resolveMaskedElements(): unknown;
  captureTextSnapshot(readMode: TextReadMode, lastRenderVersion?: string): TextSnapshot;
  endMasking(): MaskReport;
  waitForPaint(): Promise<void>;
  // These take or return a DOM node, so only a driver can call them.
  beginMasking(spans: TextSpan[], options: MaskSessionOptions): unknown;
  getDocument(): unknown;
  createClosedShadowHost(): unknown;
  registerClosedShadowRoot(root: never): boolean;
}

/** Functions of the injected script whose first argument, omitted here, is a frame's element. */
export interface FrameOwnerCalls {
  registerFrameElement(frameId: string): void;
  isFrameFocused(): boolean;
  resolvePointInParentFrame(
    point: Point,
    checksActionability: boolean,
  ): Promise<Point | ActionabilityFailure>;
  isFrameMasked(): boolean;
  isFrameOnScreen(): Promise<boolean>;
}
