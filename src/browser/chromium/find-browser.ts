import { existsSync, readdirSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { findExecutable } from "../../runtime/find-executable.ts";

// The headless shell costs half the CPU of a full browser, but cannot show a window.
const HEADLESS_SHELL_NAMES = ["chromium-headless-shell", "chrome-headless-shell", "headless_shell"];
const FULL_BROWSER_NAMES = [
  "chromium",
  "chromium-browser",
  "google-chrome",
  "google-chrome-stable",
  "chrome",
];
const MACOS_CHROME_PATH = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome";

export const isHeadlessShell = (executable: string): boolean =>
  [executable, realpathSync(executable)].some((path) =>
    HEADLESS_SHELL_NAMES.includes(basename(path)),
  );

/** Lists the candidate paths of `names` in Playwright's cache directory, newest build first. */
function listPlaywrightCachePaths(names: string[]): string[] {
  const cacheRoot = process.platform === "darwin" ? "Library/Caches" : ".cache";
  const cacheDirectory =
    process.env.PLAYWRIGHT_BROWSERS_PATH ?? join(homedir(), cacheRoot, "ms-playwright");
  if (!existsSync(cacheDirectory)) return [];
  const directories = readdirSync(cacheDirectory)
    .filter((build) => build.startsWith("chromium"))
    .sort((a, b) => b.localeCompare(a, "en", { numeric: true }))
    .flatMap((build) =>
      readdirSync(join(cacheDirectory, build)).map((subdirectory) =>
        join(cacheDirectory, build, subdirectory),
      ),
    );
  return names.flatMap((name) => directories.map((directory) => join(directory, name)));
}

/** Resolves `executable` if it is set. Otherwise searches PATH, then Playwright's cache. */
export function findBrowserExecutable(executable?: string, headed = false): string | undefined {
  if (executable) return findExecutable(executable);
  const names = headed ? FULL_BROWSER_NAMES : [...HEADLESS_SHELL_NAMES, ...FULL_BROWSER_NAMES];
  return (
    findExecutable(...names) ??
    findExecutable(...listPlaywrightCachePaths(names), MACOS_CHROME_PATH)
  );
}
