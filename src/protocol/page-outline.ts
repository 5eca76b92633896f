export interface ControlOutline {
  role: string;
  name: string;
  /** The text that distinguishes the control's row, card or section from the others. */
  within: string;
  state?: string;
  options?: string[];
}

/** The injected script's description of one document, for the model. Not yet redacted. */
export interface PageOutline {
  title: string;
  text: string;
  controls: ControlOutline[];
}
