import type { FrameOwnerCalls, PageCalls } from "./api.ts";
import type * as script from "./index.ts";

type WithFrameArgument<Calls extends Record<keyof Calls, (...args: never[]) => unknown>> = {
  [Name in keyof Calls]: (
    frame: Element,
    ...args: Parameters<Calls[Name]>
  ) => ReturnType<Calls[Name]>;
};

/** Fails to compile if the exports of index.ts do not implement the interfaces of api.ts. */
export type ImplementedApi<
  Script extends PageCalls & WithFrameArgument<FrameOwnerCalls> = typeof script,
> = Script;
