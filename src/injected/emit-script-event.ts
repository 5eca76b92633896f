import { EVENT_BINDING, type InjectedScriptEvent } from "./api.ts";

export function emitScriptEvent(event: InjectedScriptEvent): void {
  Reflect.get(globalThis, EVENT_BINDING)(JSON.stringify(event));
}
