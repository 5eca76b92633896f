import { existsSync, readdirSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { findBrowserExecutable } from "../browser/chromium/find-browser.ts";
import { findExecutable } from "../runtime/find-executable.ts";

/** A program that the demo or the tests require, and its package name in each package manager. */
export interface RequiredProgram {
  name: string;
  find(): string | undefined;
  apt?: string[];
  brew?: string;
  conda?: string;
  /** A fallback that works on any system with network access. */
  downloadCommand?: string[];
  /** Set for an optional program: the functionality that is lost without it. */
  consequenceIfMissing?: string;
}

export const CONDA_PREFIX = join(homedir(), ".cache/hushrun/tools");
const DEBIAN_POSTGRES_DIRECTORY = "/usr/lib/postgresql";

/** Returns PATH extended with the directories in which test programs are installed. */
export function getTestExecutableSearchPath(): string {
  const versions = existsSync(DEBIAN_POSTGRES_DIRECTORY)
    ? readdirSync(DEBIAN_POSTGRES_DIRECTORY).reverse()
    : [];
  const postgresDirectories = versions.map((version) =>
    join(DEBIAN_POSTGRES_DIRECTORY, version, "bin"),
  );
  return [process.env.PATH, ...postgresDirectories, join(CONDA_PREFIX, "bin")].join(delimiter);
}

const defineProgram = (
  name: string,
  sources: Omit<RequiredProgram, "name" | "find">,
): RequiredProgram => ({
  name,
  find: () => findExecutable(name),
  ...sources,
});

const browser: RequiredProgram = {
  name: "Chromium",
  find: () => findBrowserExecutable(process.env.HUSHRUN_BROWSER),
  apt: ["chromium-headless-shell", "fonts-liberation"],
  downloadCommand: ["npx", "playwright", "install", "--with-deps", "chromium-headless-shell"],
};
const ffmpeg = defineProgram("ffmpeg", { apt: ["ffmpeg"], brew: "ffmpeg", conda: "ffmpeg" });

export const DEMO_PROGRAMS: RequiredProgram[] = [
  browser,
  { ...ffmpeg, conda: undefined, consequenceIfMissing: "runs have screenshots but no video" },
];

export const TEST_PROGRAMS: RequiredProgram[] = [
  browser,
  ffmpeg,
  defineProgram("tesseract", { apt: ["tesseract-ocr"], brew: "tesseract", conda: "tesseract" }),
  defineProgram("initdb", { apt: ["postgresql"], brew: "postgresql", conda: "postgresql" }),
  defineProgram("minio", { brew: "minio", conda: "minio-server" }),
  defineProgram("git", { apt: ["git"], brew: "git", conda: "git" }),
  defineProgram("curl", { apt: ["curl"], brew: "curl", conda: "curl" }),
  defineProgram("jq", { apt: ["jq"], brew: "jq", conda: "jq" }),
  defineProgram("certutil", { apt: ["libnss3-tools"], brew: "nss", conda: "nss" }),
  defineProgram("openssl", { apt: ["openssl"], brew: "openssl", conda: "openssl" }),
];
