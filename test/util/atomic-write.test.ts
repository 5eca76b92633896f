import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { writeFileAtomic, writeFileAtomicSync } from "../../src/util/atomic-write.ts";
import { createTempDirectory } from "../support/temp-directory.ts";

const MODULE_URL = new URL("../../src/util/atomic-write.ts", import.meta.url);

function createExistingFile() {
  const path = join(createTempDirectory(), "file");
  writeFileSync(path, "previous", { mode: 0o666 });
  return path;
}

for (const write of [writeFileAtomic, writeFileAtomicSync]) {
  test(`${write.name} replaces a file with one of mode 0600, under umask 0`, async (t) => {
    const previousUmask = process.umask(0);
    t.after(() => process.umask(previousUmask));
    const path = createExistingFile();
    await write(path, "new");
    assert.equal(readFileSync(path, "utf8"), "new");
    assert.equal(statSync(path).mode & 0o777, 0o600);
  });

  test(`${write.name} throws after a short write, and keeps the previous file`, () => {
    const path = createExistingFile();
    const script = `const { ${write.name}: write } = await import("${MODULE_URL}");
      try { await write(process.argv[1], "x".repeat(2 ** 20)); } catch (error) { console.log(error.code); }`;
    const command = [process.execPath, "--import=tsx", "--input-type=module", "-e", script, path];
    const output = execFileSync("bash", ["-c", 'ulimit -f 512; exec "$@"', "bash", ...command]);
    assert.equal(String(output), "EFBIG\n");
    assert.equal(readFileSync(path, "utf8"), "previous");
    assert.deepEqual(readdirSync(dirname(path)), ["file"]);
  });
}
