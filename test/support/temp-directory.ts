import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const createdDirectories = [];
process.on("exit", () => {
  for (const directory of createdDirectories) rmSync(directory, { recursive: true, force: true });
});

/** Creates an empty directory that is removed when the test process exits. */
export function createTempDirectory() {
  createdDirectories.push(mkdtempSync(join(tmpdir(), "hushrun-test-")));
  return createdDirectories.at(-1);
}
