/**
 * The `#` that completes a log command of GitHub Actions (`##[`), Azure Pipelines (`##vso[`) or
 * TeamCity (`##teamcity[`). These services parse such a command at any offset in a line.
 */
const COMMAND_MARKER = /(?<=#)#(?=[a-z]{0,16}\[)/gi;
/** GitHub Actions also parses `::name::` after leading whitespace. */
const LEADING_COLON = /^(\s*:)(?=:)/;

/** Separates each command prefix in `line` with a space, so that a CI service prints it as text. */
export function neutralizeCiCommands(line: string): string {
  return line.replace(COMMAND_MARKER, "# ").replace(LEADING_COLON, "$1 ");
}

/** Like `neutralizeCiCommands` for serialized JSON, whose parsed value stays the same. */
export function escapeCiCommandsInJson(json: string): string {
  return json.replace(COMMAND_MARKER, "\\u0023");
}
