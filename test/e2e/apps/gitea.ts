import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { chownSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { findFreePort } from "../../support/storage-servers.ts";
import { createTempDirectory } from "../../support/temp-directory.ts";
import { requireProgram, startServerProcess } from "./server-process.ts";

const NOBODY_ID = 65534;

const createConfig = (homeDirectory, port) => `
WORK_PATH = ${homeDirectory}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = http://127.0.0.1:${port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 10000
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
`;

export async function startGitea() {
  const giteaPath = requireProgram("gitea", "micromamba install -c conda-forge gitea");
  const homeDirectory = createTempDirectory();
  const port = await findFreePort();
  const configPath = join(homeDirectory, "app.ini");
  writeFileSync(configPath, createConfig(homeDirectory, port));
  // Gitea refuses to run as root.
  const user = process.getuid() === 0 ? { uid: NOBODY_ID, gid: NOBODY_ID } : {};
  if (user.uid)
    for (const path of [homeDirectory, configPath]) chownSync(path, NOBODY_ID, NOBODY_ID);
  const options = {
    ...user,
    cwd: homeDirectory,
    env: { PATH: process.env.PATH, HOME: homeDirectory },
  };
  const password = randomUUID();
  const accountArgs = ["--username=qa", `--password=${password}`, "--email=qa@example.test"];
  execFileSync(giteaPath, ["-c", configPath, "migrate"], options);
  execFileSync(giteaPath, ["-c", configPath, "admin", "user", "create", ...accountArgs], options);
  const url = `http://127.0.0.1:${port}/`;
  const server = await startServerProcess(url, giteaPath, ["-c", configPath, "web"], options);
  return { url, secrets: { GITEA_PASSWORD: password }, ...server };
}
