import { Help, Option, Command as Parser } from "commander";
import { getPackageVersion } from "../runtime/package-metadata.ts";
import type { Setting, SettingTable, SettingValues } from "../runtime/setting-factories.ts";
import type { CommandDefinition, CommandGroup } from "./command-definition.ts";
import { COMMAND_SUMMARIES, loadCommand } from "./command-table.ts";
import { loadSettings } from "./settings/load-settings.ts";
import { getMisspelledVariableWarnings } from "./settings/misspelled-variables.ts";
import { toEnvVariableName, toFlagName } from "./settings/setting-names.ts";
import { stderr, stdout } from "./terminal/terminal-output.ts";
import { bold, cyan, dim, padToWidth, yellow } from "./terminal/terminal-text.ts";

const MAX_TERM_WIDTH = 25;

type ExitStatusCallback = (exitStatus: number) => void;

function createFlagOptions(key: string, setting: Setting<unknown>): Option[] {
  const flag = toFlagName(key);
  if (setting.argument === undefined) {
    // Both `--x` and `--no-x` exist, so that a flag can override either configured value.
    const enableOption = new Option(flag, setting.doc);
    const disableOption = new Option(flag.replace("--", "--no-"), setting.doc);
    return [
      enableOption.hideHelp(setting.default === true),
      disableOption.hideHelp(setting.default !== true),
    ];
  }
  const defaultValue = String(setting.default ?? "");
  const notes = [setting.repeatable && "repeatable", defaultValue && `default: ${defaultValue}`];
  const note = notes.filter(Boolean).join("; ");
  const option = new Option(`${flag} <${setting.argument}>`, setting.doc + (note && ` (${note})`));
  if (setting.repeatable)
    option.argParser((value, previousValues: string[] = []) => [...previousValues, value]);
  return [option];
}

function formatHelpFooter({ settings, examples }: CommandDefinition): string {
  const secretVariableLines = Object.entries(settings)
    .filter(([, setting]) => setting.secret)
    .map(([key, { doc }]) =>
      stdout.format("  ", padToWidth(cyan(toEnvVariableName(key)), 18), "  ", doc),
    );
  const sections = [
    ["Environment variables:", ...secretVariableLines],
    ["Examples:", ...examples.map((example) => `  ${example}`)],
  ];
  return sections
    .filter((lines) => lines.length > 1)
    .map(([title = "", ...lines]) => `\n${stdout.format(bold(title))}\n${lines.join("\n")}`)
    .join("\n");
}

function registerCommand(
  parser: Parser,
  command: CommandDefinition | CommandGroup,
  onExitStatus: ExitStatusCallback,
): void {
  if ("subcommands" in command) {
    for (const [name, entry] of Object.entries(command.subcommands)) {
      const { summary, aliases = [] } = entry;
      registerCommand(
        parser.command(name).aliases(aliases).description(summary),
        entry.command,
        onExitStatus,
      );
    }
    return;
  }
  const summary = parser.description();
  if (command.details) parser.summary(summary).description(`${summary}.\n\n${command.details}`);
  for (const [syntax, doc] of Object.entries(command.arguments ?? {})) parser.argument(syntax, doc);
  for (const [key, setting] of Object.entries(command.settings)) {
    for (const option of setting.secret ? [] : createFlagOptions(key, setting)) {
      parser.addOption(option.helpGroup(setting.group ?? "Options:"));
    }
  }
  const defaultNote = command.defaultConfig ? ` (default: ${command.defaultConfig})` : "";
  parser.option("--config <FILE>", `Read settings from a YAML or JSON file${defaultNote}`);
  parser.addHelpText("after", () => formatHelpFooter(command));
  parser.action(async () => {
    for (const warning of await getMisspelledVariableWarnings(command.settings, process.env))
      stderr.writeLine(yellow(warning));
    const loadCommandSettings = (): Promise<SettingValues<SettingTable>> =>
      loadSettings(command, parser.opts(), process.env);
    onExitStatus(await command.run(await loadCommandSettings(), parser.args, loadCommandSettings));
  });
}

function createRootParser(): Parser {
  return new Parser("hushrun")
    .description("Browser QA that keeps secrets out of all of its output.")
    .version(getPackageVersion(), "-v, --version", "Print the version")
    .helpOption("-h, --help", "Print this help")
    .helpCommand(false)
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({
      // commander quotes the argument in `message`, and the part after `=` may be a secret.
      outputError: (message) =>
        stderr.writeLines(message.trimEnd().replace(/(--[\w-]+)=.*'/, "$1'")),
    })
    .configureHelp({
      styleTitle: (title) => stdout.format(bold(title)),
      styleOptionTerm: (term) => stdout.format(cyan(term)),
      styleSubcommandTerm: (term) => stdout.format(cyan(term)),
      styleArgumentTerm: (term) => stdout.format(cyan(term)),
      // By default, commander pads to the longest flag, which makes descriptions too narrow.
      padWidth: (command, help) =>
        Math.min(MAX_TERM_WIDTH, Help.prototype.padWidth.call(help, command, help)),
      subcommandTerm: (command) => command.name(),
      // Omits a group's implicit `help` subcommand, which works but is unlisted, as at the root.
      visibleCommands: (command) => [...command.commands],
    })
    .addHelpText("after", () => {
      const hint = "Run hushrun COMMAND --help for a command's flags and examples.";
      return `\n${stdout.format(dim(hint))}`;
    });
}

/** Runs the command that `argv` names, and returns its exit status. */
export async function runCli(argv: string[]): Promise<number> {
  const args = argv.length === 0 || argv[0] === "help" ? [...argv.slice(1), "--help"] : argv;
  const root = createRootParser();
  let exitStatus = 0;
  for (const [heading, entries] of Object.entries(COMMAND_SUMMARIES)) {
    for (const [name, summary] of Object.entries(entries)) {
      const parser = root.command(name).description(summary).helpGroup(heading);
      if (name !== args[0]) continue;
      registerCommand(parser, await loadCommand(name), (status) => {
        exitStatus = status;
      });
    }
  }
  await root.parseAsync(args, { from: "user" });
  return exitStatus;
}
