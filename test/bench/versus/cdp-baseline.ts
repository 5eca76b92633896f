// Chromium's minimum cost for the shop flow: a new context, real input, and a screenshot of each
// step that changes the page. It has no assertions, masking or storage.

import { once } from "node:events";
import { startBrowserProcess } from "../../../src/browser/chromium/browser-process.ts";
import { CdpConnection } from "../../../src/browser/chromium/cdp-connection.ts";
import { toOffscreenWindowParams } from "../../../src/browser/chromium/offscreen-window.ts";
import { measureDurationMs } from "../measurement-helpers.ts";

const VIEWPORT = { width: 1280, height: 720 };

async function runCheckoutFlow(connection: CdpConnection, { url, secrets }) {
  const { root } = connection;
  const context = await root.send("Target.createBrowserContext", {});
  const target = await root.send("Target.createTarget", { url: "about:blank", ...context });
  const { sessionId } = await root.send("Target.attachToTarget", { ...target, flatten: true });
  const pageSession = connection.attachSession(sessionId, root);
  const { windowId } = await pageSession.send("Browser.getWindowForTarget", {});
  const setupCommands = {
    "Page.enable": {},
    "Emulation.setFocusEmulationEnabled": { enabled: true },
    "Browser.setWindowBounds": { windowId, bounds: VIEWPORT },
    "Emulation.setDeviceMetricsOverride": { ...VIEWPORT, deviceScaleFactor: 1, mobile: false },
  };
  await Promise.all(
    Object.entries(setupCommands).map(([name, params]) =>
      pageSession.send(name, toOffscreenWindowParams(name, params)),
    ),
  );

  const evaluateOnElement = async (selector, memberExpression) => {
    const expression = `document.querySelector("${selector}").${memberExpression}`;
    return (await pageSession.send("Runtime.evaluate", { expression, returnByValue: true })).result
      .value;
  };
  const fillField = (selector, text) =>
    evaluateOnElement(selector, "focus()").then(() =>
      pageSession.send("Input.insertText", { text }),
    );
  const clickElement = async (selector) => {
    const { x, y } = await evaluateOnElement(selector, "getBoundingClientRect().toJSON()");
    const mouseParams = { x: x + 9, y: y + 9, button: "left", clickCount: 1 };
    await Promise.all(
      (["mousePressed", "mouseReleased"] as const).map((type) =>
        pageSession.send("Input.dispatchMouseEvent", { type, ...mouseParams }),
      ),
    );
  };
  const waitForLoad = (navigation) =>
    Promise.all([once(pageSession, "Page.loadEventFired"), navigation]);
  const steps = [
    () => waitForLoad(pageSession.send("Page.navigate", { url: `${url}/login` })),
    () => fillField("#email", "qa@example.test"),
    () => fillField("#password", secrets.LOGIN_PASSWORD),
    () => waitForLoad(clickElement("button")),
    () => clickElement("[data-product]"),
    () => clickElement("[data-product=notebook]"),
    () => fillField("#card", secrets.TEST_CARD),
    () => waitForLoad(clickElement("#checkout button")),
  ];
  for (const step of steps) {
    await step();
    // The capture may fail just after a navigation, which only lowers the baseline.
    await pageSession
      .send("Page.captureScreenshot", { format: "jpeg", quality: 80 })
      .catch(() => {});
  }
  await root.send("Target.disposeBrowserContext", context);
}

export async function startCdpBaseline(shop, concurrency) {
  const { transport, cleanedUp: exited } = await startBrowserProcess({});
  const connection = new CdpConnection(transport);
  return {
    measureRuns(copyCount) {
      let remainingCount = copyCount;
      const runWorker = async () => {
        while (remainingCount-- > 0) await runCheckoutFlow(connection, shop);
      };
      return measureDurationMs(() => Promise.all(Array.from({ length: concurrency }, runWorker)));
    },
    async close() {
      transport.close();
      await exited;
    },
  };
}
