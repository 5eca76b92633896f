import { defineCommand, EXIT_STATUS } from "../command-definition.ts";
import { SCHEMA_FILE } from "../project-paths.ts";
import { stdout } from "../terminal/terminal-output.ts";

export const command = defineCommand({
  settings: {},
  examples: [`hushrun schema > ${SCHEMA_FILE}`],
  async run() {
    const { createScenarioJsonSchema } = await import("../scenarios/json-schema.ts");
    stdout.writeJson(createScenarioJsonSchema());
    return EXIT_STATUS.ok;
  },
});
