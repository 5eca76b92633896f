import { existsSync } from "node:fs";
import { join } from "node:path";
import { createUrlSetting } from "../../runtime/setting-factories.ts";
import { defineCommand, EXIT_STATUS } from "../command-definition.ts";
import { writeOutputFile } from "../files/file-io.ts";
import { PROJECT_CONFIG_FILE, SCENARIO_DIRECTORY, SCHEMA_FILE } from "../project-paths.ts";
import { stdout } from "../terminal/terminal-output.ts";
import { cyan, dim, green, padToWidth } from "../terminal/terminal-text.ts";

const SAMPLE_SCENARIO = `# yaml-language-server: $schema=../${SCHEMA_FILE}
name: The home page opens
steps:
  - Go to /
  - Verify there are no console errors

  # Add steps as plain sentences. Refer to elements by their visible names:
  #
  # - Click "Sign in"
  # - Fill Email with qa@example.test
  # - Fill Password with <<env.LOGIN_PASSWORD>>
  # - Press Enter
  # - Verify "Welcome back" is visible
  #
  # <<env.NAME>> is a secret. It is read from an environment variable or from --values FILE,
  # and is kept out of every log, screenshot and report.
`;

const renderProjectConfig = (
  baseUrl: string,
): string => `# Settings for "hushrun run". Each of its flags is a key here: --base-url is baseUrl.
baseUrl: ${JSON.stringify(baseUrl)}

# A run can connect only to the base URL. Allow more hosts, or list those that pages do not need:
# allow: [api.example.com, "*.cdn.example.com"]
# ignore: [www.googletagmanager.com]

# A dotenv file of secrets. Keep it out of git.
# values: .env.qa
`;

export const command = defineCommand({
  details: "Existing files are not modified.",
  arguments: { "[DIR]": "The project directory (default: the current directory)" },
  settings: {
    baseUrl: {
      ...createUrlSetting("The base URL of the app under test"),
      default: "http://localhost:3000",
    },
  },
  examples: ["hushrun init --base-url http://localhost:5173"],
  async run({ baseUrl }, [directory = "."]) {
    const { createScenarioJsonSchema } = await import("../scenarios/json-schema.ts");
    const files = [
      [join(SCENARIO_DIRECTORY, "home.yaml"), "a sample scenario", SAMPLE_SCENARIO],
      [PROJECT_CONFIG_FILE, `base URL ${baseUrl}`, renderProjectConfig(baseUrl)],
      [
        SCHEMA_FILE,
        "the JSON Schema, for editor completion",
        `${JSON.stringify(createScenarioJsonSchema())}\n`,
      ],
    ] as const;
    for (const [name, description, content] of files) {
      const path = join(directory, name);
      const alreadyExists = existsSync(path);
      if (!alreadyExists) writeOutputFile(path, content, { overwrite: false });
      const note = dim("  ", alreadyExists ? "already exists, not modified" : description);
      stdout.writeLine(
        alreadyExists ? dim("- ") : green("✓ "),
        padToWidth(path, path.length - name.length + 19),
        note,
      );
    }
    stdout.writeLine();
    const locationSuffix = directory === "." ? "" : ` in ${directory}`;
    stdout.writeLine(`Start your app, then${locationSuffix}: `, cyan("hushrun run --watch"));
    return EXIT_STATUS.ok;
  },
});
