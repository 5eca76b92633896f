import { clearCallCaches, containsElement, type RootNode } from "../dom/composed-tree.ts";
import { getParentNode } from "../dom/node-accessors.ts";
import { waitForNextFrame } from "../dom/task-scheduling.ts";
import { getElementCenter } from "../dom/visibility.ts";

/** An element that a script restyled or scrolled within this time may still be moving. */
const RECENT_CHANGE_WINDOW_MS = 120;
/** Longer than the interval of a timer-driven animation. */
const MIN_OBSERVATION_MS = 60;
const MOTION_PROPERTY_PATTERN =
  /transform|translate|scale|rotate|top|left|right|bottom|margin|padding|width|height|inset|flex|grid|offset(?=[A-Z])/i;

const styleChangeTimes = new WeakMap<Node, number>();
const repeatedStyleChangeTimes = new WeakMap<Node, number>();
let lastPageScrollTime = -Infinity;
let lastOwnScrollTime = -Infinity;

const styleObserver = new MutationObserver((records) => {
  const now = performance.now();
  for (const { target } of records) {
    if (styleChangeTimes.has(target)) repeatedStyleChangeTimes.set(document, now);
    styleChangeTimes.set(target, now);
  }
});
const observeStyles = (): void =>
  styleObserver.observe(document, { subtree: true, attributeFilter: ["style"] });
observeStyles();

addEventListener(
  "scroll",
  () => {
    if (performance.now() - lastOwnScrollTime > RECENT_CHANGE_WINDOW_MS)
      lastPageScrollTime = performance.now();
  },
  { capture: true, passive: true },
);

export function scrollElementIntoView(element: Element, block: ScrollLogicalPosition): void {
  lastOwnScrollTime = performance.now();
  element.scrollIntoView({ block, inline: "center", behavior: "instant" });
  clearCallCaches();
}

function mayMoveElement(animation: Animation, element: Element): boolean {
  const effect = animation.effect as KeyframeEffect | null;
  if (animation.playState !== "running" || !effect?.target) return false;
  const motionProperties = effect
    .getKeyframes()
    .flatMap(Object.keys)
    .filter((property) => MOTION_PROPERTY_PATTERN.test(property) && !/color/i.test(property));
  const affectsLayout = motionProperties.some(
    (property) => !/transform|translate|scale|rotate/.test(property),
  );
  return affectsLayout || (motionProperties.length > 0 && containsElement(effect.target, element));
}

/** Detects the common case, a static page, without waiting for an animation frame. */
function mayBeMoving(element: Element): boolean {
  const windowStart = performance.now() - RECENT_CHANGE_WINDOW_MS;
  if (
    lastPageScrollTime > windowStart ||
    (repeatedStyleChangeTimes.get(document) ?? -Infinity) > windowStart
  )
    return true;
  for (let node: Node | null = element; node; node = getParentNode(node)) {
    if ((styleChangeTimes.get(node) ?? -Infinity) > windowStart) return true;
  }
  const root = element.getRootNode() as RootNode;
  const animations = [...new Set([document, root])].flatMap((rootNode) => rootNode.getAnimations());
  return animations.some((animation) => mayMoveElement(animation, element));
}

export async function isElementStable(element: Element): Promise<boolean> {
  // A frame can keep this script when its initial blank document is replaced.
  observeStyles();
  if (!mayBeMoving(element)) return true;
  const { x: startX, y: startY } = getElementCenter(element);
  const startTime = performance.now();
  for (
    let frameCount = 0;
    frameCount < 3 || performance.now() - startTime < MIN_OBSERVATION_MS;
    frameCount++
  ) {
    await waitForNextFrame();
    const { x, y } = getElementCenter(element);
    if (Math.abs(x - startX) > 0.1 || Math.abs(y - startY) > 0.1) return false;
  }
  return true;
}
