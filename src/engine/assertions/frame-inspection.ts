// Frame support for assertions: reads the text of frames, and detects those that failed to load.
import type { Realm } from "../../browser/driver.ts";
import type { StepContext } from "../step-context.ts";
import { StepError } from "../step-error.ts";
import { getVisibleChildFrames, mapVisibleRealms } from "../targets/element-matches.ts";

/** A 4xx response other than 404 with form fields shows validation errors, not an error page. */
export const isErrorPageResponse = (status: number, hasFields: boolean): boolean =>
  status >= 500 || status === 404 || (status >= 400 && !hasFields);

async function describeFrameFailure(
  context: StepContext,
  realm: Realm,
): Promise<string | undefined> {
  const { status = 200, isErrorPage } =
    context.pageState.network.getFrameLoadFailure(realm.frameId) ?? {};
  if (status < 400) return isErrorPage ? "did not load" : undefined;
  const { hasFields } = await context.injected.call(realm, "getPageContentSummary");
  return isErrorPageResponse(status, hasFields)
    ? `shows an error page (HTTP ${status})`
    : undefined;
}

/** Returns an error if one of `realms` failed to load, which makes an absence inconclusive. */
export async function getFrameLoadError(
  context: StepContext,
  realms: Realm[],
): Promise<StepError | undefined> {
  for (const realm of realms) {
    const failure = await describeFrameFailure(context, realm);
    if (!failure) continue;
    return new StepError({
      cause: "nothingProven",
      summary: `An absence in a frame that ${failure} proves nothing.`,
      suggestedAction:
        "Find out why the frame did not load, and assert something that it should show.",
    });
  }
  return undefined;
}

/** Applies `getFrameLoadError` to the frames that fill the page, ignoring others such as ads. */
export async function getContentFrameLoadError(
  context: StepContext,
): Promise<StepError | undefined> {
  const { page, network } = context.pageState;
  if (!page.getRealms().some(({ frameId }) => network.getFrameLoadFailure(frameId)))
    return undefined;
  const frames = await getVisibleChildFrames(context, context.mainRealm);
  return getFrameLoadError(
    context,
    frames.filter(({ relation }) => relation.fillsPage).map(({ realm }) => realm),
  );
}

/** Returns the realm and text of each visible frame inside the latest match in `parent`. */
export async function readMatchedFrameTexts(
  context: StepContext,
  parent: Realm,
): Promise<{ realm: Realm; text: string }[]> {
  const readFrameText = async (realm: Realm): Promise<{ realm: Realm; text: string }> => ({
    realm,
    text: (await context.injected.call(realm, "getPageText", true)).text,
  });
  const frames = (await getVisibleChildFrames(context, parent)).filter(
    ({ relation }) => relation.isInMatch,
  );
  return (
    await Promise.all(frames.map(({ realm }) => mapVisibleRealms(context, readFrameText, realm)))
  ).flat();
}
