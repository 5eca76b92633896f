// The modules that nearly every command loads. The build bundles them into one chunk.
import "./coordinator-client.ts";
import "./files/file-io.ts";
import "./run-cli.ts";
import "./project-paths.ts";
import "./error-reporting.ts";
import "./scenarios/scenario-settings.ts";
import "../protocol/step-summary.ts";
import "../protocol/placeholders.ts";
import "../protocol/display-formatting.ts";
