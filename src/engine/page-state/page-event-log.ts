import type { BrowserContext, ConsoleMessage, Dialog } from "../../browser/driver.ts";
import type { TemplateResolver } from "../template-resolver.ts";

const MAX_ENTRY_COUNT = 1_000;

export type DialogResponse = "accept" | "dismiss" | { text: string };

export interface HandledDialog {
  type: string;
  message: string;
  isAccepted: boolean;
  isDefaultResponse: boolean;
}

/** Responds to native dialogs, and records dialogs, downloads and console errors, unredacted. */
export class PageEventLog {
  /** `dialogs` and `downloads` are reset at each action. */
  dialogs: HandledDialog[] = [];
  downloads: string[] = [];
  /** All console errors of the attempt. */
  readonly consoleErrors: ConsoleMessage[] = [];
  /** The dialogs that no step result has reported yet. */
  readonly unreportedDialogs: HandledDialog[] = [];
  #dialogResponse: DialogResponse | undefined;
  #errorCountBeforeAction = 0;
  readonly #onChange: () => void;

  constructor(browserContext: BrowserContext, onChange: () => void) {
    this.#onChange = onChange;
    browserContext.on("dialog", (dialog) => this.#handleDialog(dialog));
    browserContext.on("download", (fileName) => this.#appendEntry(this.downloads, fileName));
    browserContext.on("console", (message) => {
      const { level, text, requestUrl: url } = message;
      if (level !== "error") return;
      if (url === undefined) return this.#appendEntry(this.consoleErrors, message);
      // A missing favicon, and a request that the proxy blocked, are not the app's errors.
      if (url.endsWith("/favicon.ico") || browserContext.proxy.getFailure(url)?.kind === "blocked")
        return;
      this.#appendEntry(this.consoleErrors, { ...message, text: `${text} ${url}` });
    });
  }

  beginAction(): void {
    this.dialogs = [];
    this.downloads = [];
    this.#errorCountBeforeAction = this.consoleErrors.length;
  }

  getErrorsSinceAction(): ConsoleMessage[] {
    return this.consoleErrors.slice(this.#errorCountBeforeAction);
  }

  /** Sets the response to dialogs until the next action. */
  setDialogResponse(response: DialogResponse | undefined, templates: TemplateResolver): void {
    this.#dialogResponse =
      typeof response === "object" ? { text: templates.expandVariables(response.text) } : response;
  }

  #handleDialog(dialog: Dialog): void {
    const { type, message } = dialog;
    const response =
      this.#dialogResponse ?? (type === "alert" || type === "beforeunload" ? "accept" : "dismiss");
    const isAccepted = response !== "dismiss";
    if (isAccepted) dialog.accept(typeof response === "object" ? response.text : undefined);
    else dialog.dismiss();
    const handledDialog = {
      type,
      message,
      isAccepted,
      isDefaultResponse: this.#dialogResponse === undefined,
    };
    this.#appendEntry(this.unreportedDialogs, handledDialog);
    this.#appendEntry(this.dialogs, handledDialog);
  }

  #appendEntry<Item>(list: Item[], item: Item): void {
    if (list.length < MAX_ENTRY_COUNT) list.push(item);
    this.#onChange();
  }
}
