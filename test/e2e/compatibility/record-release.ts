// Records a release's stored data, channel messages and public names. Run it once per release:
//   npx tsx test/e2e/compatibility/record-release.ts BUILT_CHECKOUT test/e2e/compatibility/version-N
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { startChannelRecorder } from "../canary/channel-recorder.ts";
import { PASSWORD, SIGN_IN_SCENARIO, serveSignInPage } from "./fixture-app.ts";
import { listPublicNames } from "./public-names.ts";

const [checkoutDirectory, outputDirectory] = process.argv.slice(2).map((path) => resolve(path));
const { Cluster } = await import(join(checkoutDirectory, "test/support/processes.ts"));

const app = await serveSignInPage("Sign in");
const cluster = await Cluster.start();
const channelRecorder = await startChannelRecorder(cluster);
const agent = await cluster.startAgent({
  args: [...channelRecorder.agentArgs, "--name", "released"],
});
await cluster.call("environment.put", { name: "qa", baseUrl: app.url, values: { PASSWORD } });
await cluster.call("repository.put", { repositoryId: "shop" });
await cluster.run(SIGN_IN_SCENARIO, { environmentId: "qa" });
const failingStep = { action: "assert", expect: "Nothing like this", timeoutMs: 300 };
await cluster.run({ name: "Fails", steps: [failingStep], video: "never" }, { environmentId: "qa" });
const naturalLanguageTask = "Complete checkout";
const scenario = {
  name: naturalLanguageTask,
  steps: ['Click "Place order"', 'Verify "Order placed" is visible'],
};
await cluster.call("scenario.put", { repositoryId: "shop", scenario });
await cluster.client.createRun({
  trigger: "cli",
  repositoryId: "shop",
  baseUrl: app.url,
  naturalLanguageTask,
});
const publicNames = await listPublicNames(checkoutDirectory, cluster);
await cluster.close();

/** Maps each file name in `directory` to its base64 content. Skips files that startup recreates. */
const readFiles = (directory) =>
  Object.fromEntries(
    readdirSync(directory, { withFileTypes: true })
      .filter((entry) => entry.isFile() && !/^client\.json$|\.lock$|-shm$/.test(entry.name))
      .map(({ name }) => [name, readFileSync(join(directory, name), "base64")]),
  );

// A binary frame is a line of JSON followed by an image.
const messages = channelRecorder.frames.map((frame) => JSON.parse(String(frame).split("\n", 1)[0]));
const { apiKey } = cluster;
const installation = { apiKey, data: readFiles(cluster.data), state: readFiles(agent.state) };
mkdirSync(outputDirectory, { recursive: true });
writeFileSync(
  join(outputDirectory, "installation.json.gz"),
  gzipSync(JSON.stringify(installation)),
);
writeFileSync(
  join(outputDirectory, "channel-messages.json.gz"),
  gzipSync(JSON.stringify(messages)),
);
const lines = Object.entries(publicNames).map(([owner, names]) => `${owner}\t${names.join(" ")}\n`);
writeFileSync(join(outputDirectory, "public-names.tsv"), lines.join(""));
process.exit(0);
