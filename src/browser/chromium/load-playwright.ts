import { createRequire } from "node:module";

export type PlaywrightModule = typeof import("playwright");

// These make Playwright log, or pause on, entered text. It reads them once, at load time.
const DEBUG_VARIABLES = ["DEBUG", "DEBUG_FILE", "PWDEBUG", "PW_PROFILE_DIR"];

/** Loads Playwright on demand, because it is slow to load. No other module may load it. */
export async function loadPlaywright(): Promise<PlaywrightModule> {
  for (const name of DEBUG_VARIABLES) delete process.env[name];
  return createRequire(import.meta.url)("playwright");
}
