import { getCachedStyle, querySelectorAllDeep } from "../dom/composed-tree.ts";
import { waitForNextFrame } from "../dom/task-scheduling.ts";

/** Scrolls the page and each scrollable container down by 90% of its visible height. */
export async function scrollContainersDown(): Promise<void> {
  const isScrollable = (element: Element): boolean =>
    element.scrollHeight > element.clientHeight + 1 &&
    /auto|scroll/.test(getCachedStyle(element).overflowY);
  const containers = new Set([
    document.scrollingElement,
    ...querySelectorAllDeep("*").filter(isScrollable),
  ]);
  for (const container of containers)
    container?.scrollBy({ top: container.clientHeight * 0.9, behavior: "instant" });
  await waitForNextFrame();
}
