import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { UserError } from "../../runtime/user-error.ts";
import { stderr } from "./terminal-output.ts";

async function promptForSecrets(names: string[]): Promise<string[]> {
  // Without an `output` stream, readline supports line editing but echoes nothing.
  const readline = createInterface({ input: process.stdin, terminal: true, historySize: 0 });
  readline.on("SIGINT", () => readline.close());
  const lines = readline[Symbol.asyncIterator]();
  const secrets: string[] = [];
  for (const name of names) {
    stderr.stream.write(stderr.format(`Secret ${name} (input hidden): `));
    const { value, done } = await lines.next();
    stderr.writeLine();
    if (done) throw new UserError("Canceled. Nothing was changed.");
    secrets.push(value);
  }
  readline.close();
  return secrets;
}

async function readSecretsFromStdin(names: string[]): Promise<string[]> {
  const input = (await text(process.stdin)).replace(/\r?\n$/, "");
  const secrets = names.length === 1 ? [input] : input.split(/\r?\n/);
  if (secrets.length === names.length) return secrets;
  throw new UserError(`Standard input must have one line for each of ${names.join(", ")}.`);
}

/** Reads a secret for each of `names`: from a hidden prompt on a TTY, otherwise from stdin. */
export async function readSecretInput(names: string[]): Promise<[name: string, value: string][]> {
  if (names.length === 0) return [];
  const secrets = await (process.stdin.isTTY
    ? promptForSecrets(names)
    : readSecretsFromStdin(names));
  return names.map((name, index) => {
    const value = secrets[index];
    if (!value) throw new UserError(`The secret ${name} is empty. Nothing was changed.`);
    return [name, value];
  });
}
