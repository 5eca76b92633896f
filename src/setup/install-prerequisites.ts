// Finds or installs the programs that the demo requires or, with --tests, that the tests require.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { findExecutable } from "../runtime/find-executable.ts";
import {
  CONDA_PREFIX,
  DEMO_PROGRAMS,
  getTestExecutableSearchPath,
  type RequiredProgram,
  TEST_PROGRAMS,
} from "./required-programs.ts";

/** The argv of each command, to be run in order. */
type InstallCommands = string[][];

const sudoPrefix = process.getuid?.() === 0 ? [] : ["sudo"];

/** Returns the installation methods for a program, with system package managers first. */
function getInstallMethods({
  apt,
  brew,
  conda,
  downloadCommand,
}: RequiredProgram): InstallCommands[] {
  const installMethods: InstallCommands[] = [];
  if (apt && findExecutable("apt-get")) {
    const installCommand = ["apt-get", "install", "-y", "-qq", "--no-install-recommends", ...apt];
    installMethods.push([
      [...sudoPrefix, "apt-get", "update", "-qq"],
      [...sudoPrefix, ...installCommand],
    ]);
  }
  if (brew && findExecutable("brew")) installMethods.push([["brew", "install", brew]]);
  if (conda) {
    const subcommand = existsSync(CONDA_PREFIX) ? "install" : "create";
    installMethods.push([
      ["micromamba", subcommand, "-y", "-q", "-p", CONDA_PREFIX, "-c", "conda-forge", conda],
    ]);
  }
  if (downloadCommand) installMethods.push([downloadCommand]);
  return installMethods;
}

const formatCommands = (commands: InstallCommands): string =>
  commands.map((argv) => argv.join(" ")).join(" && ");

function canRunCommands([[program = ""] = []]: InstallCommands): boolean {
  if (!findExecutable(program)) return false;
  // sudo cannot prompt for a password without a TTY.
  return (
    program !== "sudo" || process.stdin.isTTY || spawnSync("sudo", ["-n", "true"]).status === 0
  );
}

function runCommands(commands: InstallCommands): void {
  const env = { ...process.env, DEBIAN_FRONTEND: "noninteractive" };
  for (const [program = "", ...args] of commands) {
    const { status } = spawnSync(program, args, { env, stdio: ["inherit", "ignore", "inherit"] });
    if (status !== 0) return;
  }
}

/** Installs `program` if it is missing. Returns false if it is required and still missing. */
function ensureProgram(program: RequiredProgram): boolean {
  const installMethods = getInstallMethods(program);
  for (const commands of installMethods) {
    if (program.find()) break;
    if (!canRunCommands(commands)) continue;
    console.log(`Installing ${program.name}: ${formatCommands(commands)}`);
    runCommands(commands);
  }
  const programPath = program.find();
  if (programPath) {
    console.log(`Using ${program.name}: ${programPath}`);
    return true;
  }
  const consequence = program.consequenceIfMissing ? `, so ${program.consequenceIfMissing}` : "";
  const suggestedAction = installMethods[0]
    ? `Install it with:\n  ${formatCommands(installMethods[0])}`
    : "Add it to PATH.";
  console.error(`${program.name} was not found${consequence}. ${suggestedAction}`);
  return Boolean(program.consequenceIfMissing);
}

const isForTests = process.argv.includes("--tests");
if (isForTests) process.env.PATH = getTestExecutableSearchPath();
const results = (isForTests ? TEST_PROGRAMS : DEMO_PROGRAMS).map(ensureProgram);
if (results.includes(false)) process.exit(1);
