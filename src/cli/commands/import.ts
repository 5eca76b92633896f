import { createTextSetting } from "../../runtime/setting-factories.ts";
import { UserError } from "../../runtime/user-error.ts";
import { defineCommand, EXIT_STATUS } from "../command-definition.ts";
import { writeOutputFile } from "../files/file-io.ts";
import { stderr, stdout } from "../terminal/terminal-output.ts";
import { cyan, formatCountWithNoun, green, yellow } from "../terminal/terminal-text.ts";

export const command = defineCommand({
  details:
    "Record in the Recorder panel of Chrome DevTools, and export as JSON. Recorded passwords become placeholders. Anything that cannot be converted is listed on standard error.",
  arguments: { "<FILE>": "The recording" },
  settings: {
    out: createTextSetting(
      "FILE",
      "Write the scenario to this new file instead of standard output",
    ),
  },
  examples: ["hushrun import recording.json --out scenarios/checkout.yaml"],
  async run({ out: outputPath }, [file = ""]) {
    const { readRecording } = await import("../recorder/devtools-recording.ts");
    const { convertRecording } = await import("../recorder/convert-recording.ts");
    const { formatScenarioYaml } = await import("../recorder/scenario-yaml.ts");
    const conversion = convertRecording(readRecording(file));
    const { scenario, baseUrl = "URL", secretNames, warnings } = conversion;
    for (const warning of warnings) stderr.writeLine(yellow("! "), warning);
    if (scenario.steps.length === 0)
      throw new UserError(`${file} has no step that can be converted.`);
    const yaml = formatScenarioYaml(conversion);
    if (outputPath) writeOutputFile(outputPath, yaml, { overwrite: false });
    else stdout.stream.write(yaml);

    const warnIf = (condition: boolean, warning: string): void => {
      if (condition) stderr.writeLine(yellow("! "), warning);
    };
    warnIf(
      secretNames.length > 0,
      `Provide these secrets when you run the scenario: ${secretNames.join(", ")}. The recording still contains them, so delete it.`,
    );
    warnIf(
      scenario.steps.some((step) => step.action === "fill" && !step.value?.startsWith("<<env.")),
      "Secrets are detected by field name only. Review the remaining input text.",
    );
    warnIf(
      !scenario.steps.at(-1)?.expect,
      'End the scenario with a check, such as: Verify "Thank you" is visible',
    );
    stderr.writeLine(
      green("✓ "),
      `${formatCountWithNoun(scenario.steps.length, "step")}. Next: `,
      cyan(`hushrun run ${outputPath ?? "FILE"} --base-url ${baseUrl}`),
    );
    return EXIT_STATUS.ok;
  },
});
