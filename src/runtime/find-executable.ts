import { accessSync, constants } from "node:fs";
import { delimiter, join } from "node:path";

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** Returns the path of the first of `names` on PATH. A name with a slash is used as a path. */
export function findExecutable(...names: string[]): string | undefined {
  const directories = (process.env.PATH ?? "").split(delimiter);
  return names
    .flatMap((name) =>
      name.includes("/") ? [name] : directories.map((directory) => join(directory, name)),
    )
    .find(isExecutable);
}
