import type { CommandDefinition, CommandGroup } from "./command-definition.ts";

/** Command summaries by help heading, then by command name. Each name is a file in `commands/`. */
export const COMMAND_SUMMARIES: Record<string, Record<string, string>> = {
  "Getting started:": {
    demo: "Run a demo against a bundled shop",
    init: "Create a sample scenario and a config file",
    run: "Run scenarios, or a task in plain language",
  },
  "Scenarios:": {
    validate: "Validate scenarios, and show how each sentence is parsed",
    import: "Convert a Chrome DevTools recording to a scenario",
    schema: "Print the JSON Schema of a scenario, for editors",
    push: "Save scenarios on the coordinator, at the current commit",
  },
  "Runs:": {
    runs: "List the latest runs",
    watch: "Follow runs until they finish",
    answer: "Answer a run's questions, and follow the new run",
    evidence: "Show the actions and observations of each step of a run",
    cancel: "Cancel runs",
  },
  "Servers:": {
    up: "Start a coordinator and one runner on this machine",
    coordinator: "Start a coordinator: the API, the console and run dispatch",
    agent: "Start a runner, which executes a coordinator's runs",
    mcp: "Start an MCP server for coding agents, over stdio",
  },
  "Administration:": {
    env: "Manage environments and their secrets",
    runners: "List, add, drain and revoke runners",
    keys: "List, create and revoke API keys",
    doctor: "Check that this machine can host a runner",
    backup: "Back up a coordinator's data",
    restore: "Restore a coordinator's data from a backup",
  },
};

/** Loads only the command `name`. The build emits one chunk for each file in `commands/`. */
export async function loadCommand(name: string): Promise<CommandDefinition | CommandGroup> {
  return (await import(`./commands/${name}.ts`)).command;
}
