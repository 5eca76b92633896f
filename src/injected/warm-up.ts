import type { ElementQuery } from "./api.ts";
import { checkActionability } from "./input/actionability.ts";
import { replaceFieldText } from "./input/field-input.ts";
import { findElements } from "./query/find-elements.ts";
import { inspectMatch } from "./read/inspect-match.ts";
import { getPageText } from "./read/page-content.ts";

const WARM_UP_HTML = `<style>* { font-family: system-ui, sans-serif; border-radius: 4px }</style>
<h1>Title</h1><form><label>Name <input></label><ul><li><a href="#">Row</a> <button>Save</button></ul></form>`;

/** Fills a sample form in a blank document, so that this code is compiled before the first step. */
export async function runWarmUp(): Promise<void> {
  document.body.innerHTML = WARM_UP_HTML;
  const within: ElementQuery = { alternatives: [{ name: "Row" }] };
  findElements({ query: { alternatives: [{ name: "Save" }], within }, intent: "click" });
  inspectMatch(0);
  findElements({ query: { alternatives: [{ name: "Name" }] }, intent: "fill" });
  await checkActionability(0, { requiredState: "editable", includeFingerprint: true });
  replaceFieldText("text", 0);
  getPageText(false);
}

export const endWarmUp = (): void => document.body.replaceChildren();
