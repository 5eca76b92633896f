/** The default config file of `hushrun run`, relative to the working directory. */
export const PROJECT_CONFIG_FILE = "hushrun.yaml";
/** The directory that is searched for scenarios when no path is specified. */
export const SCENARIO_DIRECTORY = "scenarios";
/** The default directory for screenshots and videos. */
export const OUTPUT_DIRECTORY = ".hushrun";
/** The JSON Schema file that `hushrun init` writes for editors. */
export const SCHEMA_FILE = "hushrun.schema.json";
