// Tests the built CLI against a real coordinator. The runner is simulated, so each test controls
// the outcome of its runs.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { after, test } from "node:test";
import { COMMAND_SUMMARIES, loadCommand } from "../../src/cli/command-table.ts";
import { getAggregateExitStatus } from "../../src/cli/reporter/report-runs.ts";
import { createApiClient, startTestCoordinator } from "../support/coordinator.ts";
import { createRunFailure, SimulatedRunner } from "../support/simulated-runner.ts";
import { createDirectoryWithFiles, runHushrun, startCliCommand } from "./cli-process.ts";

const coordinator = await startTestCoordinator();
after(() => coordinator.close());

const BASE_URL_ARGS = ["--base-url", "http://app.test"];
const createScenarioYaml = (name, extraYaml = "") =>
  `name: ${name}\nsteps:\n  - Go to /\n  - Verify "Hello" is visible\n${extraYaml}`;

/** Creates a separate organization, which isolates the test's runs from those of other tests. */
async function createOrganization(context, files = { "a.yaml": createScenarioYaml("Greets") }) {
  const { apiKey } = await coordinator.call("organization.create", { name: context.name });
  const api = createApiClient({ url: coordinator.url, apiKey });
  const runner = await SimulatedRunner.enroll(api, { slots: 4 });
  const options = {
    cwd: createDirectoryWithFiles(files),
    env: { HUSHRUN_URL: coordinator.url, HUSHRUN_API_KEY: apiKey },
  };
  const startCli = (...args) => startCliCommand(args, options);
  return { api, runner, options, cli: startCli };
}

test("getAggregateExitStatus ranks failed, no verdict, needs answers and passed, in that order", () => {
  const getExitStatusForStatuses = (...statuses) =>
    getAggregateExitStatus(statuses.map((status) => ({ status })));
  assert.equal(getExitStatusForStatuses("passing", "invalid", "review_required", "failed"), 1);
  for (const statusWithoutVerdict of [
    "unverified",
    "canceled",
    "invalid",
    "queued",
    "running",
    "retrying",
  ]) {
    assert.equal(getExitStatusForStatuses("passing", "review_required", statusWithoutVerdict), 3);
  }
  assert.equal(getExitStatusForStatuses("passing", "review_required"), 4);
  assert.equal(getExitStatusForStatuses("passing"), 0);
});

test("every command has an example", async () => {
  for (const name of Object.values(COMMAND_SUMMARIES).flatMap(Object.keys)) {
    const loaded = await loadCommand(name);
    for (const { command } of Object.values(loaded.subcommands ?? [{ command: loaded }])) {
      assert.ok(
        command.examples.some((example) => example.includes(`hushrun ${name}`)),
        name,
      );
    }
  }
});

test("invalid usage or input exits with 2 and reports the cause", async () => {
  const cwd = createDirectoryWithFiles({
    "a.yaml": createScenarioYaml("a"),
    "empty/.keep": "",
    ".env": "PIN=hunter2",
  });
  const CASES = [
    [["rnu"], /Did you mean run/],
    [["run", "a.yaml", "--api-key=hunter2"], /unknown option '--api-key'/],
    [["run", "a.yaml", ...BASE_URL_ARGS, "--timeout", "1m"], /--timeout must be an integer/],
    [["run", "empty", ...BASE_URL_ARGS], /No scenario found in empty/],
    [["run", "gone.yaml", ...BASE_URL_ARGS], /Cannot read gone\.yaml: no such file/],
    [["run", "a.yaml"], /--base-url/],
    [["run", ".env", ...BASE_URL_ARGS], /\.env:1:1: a scenario must have/],
    [["run", "a.yaml", ...BASE_URL_ARGS, "--url", coordinator.url], /Set HUSHRUN_API_KEY/],
    [
      ["run", "a.yaml", ...BASE_URL_ARGS, "--basic-auth", "qa:hunter2"],
      /--basic-auth must reference a secret as its password/,
    ],
    [["env", "set", "qa", "PIN=hunter2"], /only the names/],
  ];
  for (const [args, message] of CASES) {
    const { status, stderr } = await runHushrun(args, { cwd });
    assert.match(stderr, message);
    assert.doesNotMatch(stderr, /hunter2/);
    assert.equal(status, 2);
  }
});

test("run prints a failure's line, expected and actual values and screenshot path, with control characters escaped", async (t) => {
  const {
    runner,
    cli: startCli,
    options,
  } = await createOrganization(t, { "a.yaml": createScenarioYaml('"Greets \\e[2J"') });
  const command = startCli("run", "a.yaml", ...BASE_URL_ARGS);
  const attempt = await runner.acceptNextOffer();
  await attempt.reportStep(0);
  await command.waitForOutput(/✓ Go to \//);
  const media = [await attempt.uploadMedia("screenshot", Buffer.from("image-bytes"))];
  const failure = {
    ...createRunFailure(
      "expectationFalse",
      'Expected the text "Hello, but why", but it says "Bye".',
    ),
    expected: 'the text "Hello, but why"',
    actual: 'it says "Bye".',
  };
  await attempt.reportStep(
    1,
    { status: "failed", observed: ['It says "Bye".', "Also \x1b]0;title\x07"], media },
    failure,
  );
  await attempt.finish({ setback: failure });

  const { status, stdout } = await command.done;
  assert.equal(status, 1);
  assert.match(
    stdout,
    /a\.yaml:4\n +Expected +the text "Hello, but why"\n +Actual +it says "Bye"\.\n +Also \\u001b/,
  );
  assert.ok(!stdout.includes("\x1b"));
  assert.equal(
    readFileSync(join(options.cwd, /Screenshot +(\S+)/.exec(stdout)[1]), "utf8"),
    "image-bytes",
  );

  const evidenceResult = await startCli("evidence", attempt.runId).done;
  assert.match(evidenceResult.stdout, /✗ Expect text "Hello"[\s\S]*it says "Bye"/);
  assert.match(
    (await startCli("runs", "--status", "failed").done).stdout,
    RegExp(`failed +Greets .*${attempt.runId}`),
  );
  assert.equal((await startCli("watch", attempt.runId).done).status, 1);
});

test("run --json prints only each run's evidence, in order, and does not run dependencies on their own", async (t) => {
  const {
    runner,
    cli: startCli,
    api,
  } = await createOrganization(t, {
    "a.yaml": createScenarioYaml("A", "  - { action: use, value: Shared }"),
    "b.yaml": createScenarioYaml("B"),
    "shared.yaml": createScenarioYaml("Shared"),
  });
  const command = startCli(
    "run",
    "a.yaml",
    "b.yaml",
    ...BASE_URL_ARGS,
    "--json",
    "--allow",
    "cdn.test",
  );
  const [firstAttempt, secondAttempt] = [
    await runner.acceptNextOffer(),
    await runner.acceptNextOffer(),
  ];
  assert.deepEqual(firstAttempt.job.networkAllowlist, ["cdn.test"]);
  await secondAttempt.passAndFinish();
  await firstAttempt.passAndFinish();
  const { status, stdout } = await command.done;
  const runs = JSON.parse(stdout);
  assert.deepEqual(
    runs.map((run) => [run.name, run.steps.length]),
    [
      ["A", 4],
      ["B", 2],
    ],
  );
  assert.deepEqual(runs[1], await api.call("run.evidence", { runId: runs[1].runId }));
  assert.equal(status, 0);
});

test("Ctrl-C cancels runs under run but not under watch, and --timeout cancels none", async (t) => {
  const { cli: startCli, api } = await createOrganization(t);
  const listRunStatuses = async () =>
    (await api.call("run.list", {})).runs.map((run) => run.status);
  const timeoutResult = await startCli("run", "a.yaml", ...BASE_URL_ARGS, "--timeout", "1").done;
  assert.equal(timeoutResult.status, 3);
  const watchCommand = startCli("watch", /hushrun watch (\S+)/.exec(timeoutResult.stdout)[1]);
  const runCommand = startCli("run", "a.yaml", ...BASE_URL_ARGS);
  for (const command of [watchCommand, runCommand]) {
    await command.waitForOutput(/Greets/);
    command.child.kill("SIGINT");
    assert.equal((await command.done).status, 3);
  }
  assert.deepEqual(await listRunStatuses(), ["canceled", "queued"]);
});

test("run follows a run across a coordinator restart, over TLS with --ca-file", async (t) => {
  let ownCoordinator = await startTestCoordinator();
  t.after(() => ownCoordinator.close());
  const env = {
    HUSHRUN_URL: ownCoordinator.tlsUrl,
    HUSHRUN_API_KEY: ownCoordinator.apiKey,
    NODE_TLS_REJECT_UNAUTHORIZED: "0",
  };
  const options = {
    cwd: createDirectoryWithFiles({ "a.yaml": createScenarioYaml("Greets") }),
    env,
  };
  const resultWithoutCa = await runHushrun(["runners", "list"], options);
  assert.match(resultWithoutCa.stderr, /Cannot reach the coordinator.*certificate/);
  assert.match(resultWithoutCa.stderr, /--ca-file or HUSHRUN_CA_FILE.*ca\.pem/);
  assert.equal(resultWithoutCa.status, 3);
  const resultWithWrongCa = await runHushrun(
    ["runners", "list", "--ca-file", coordinator.caFile],
    options,
  );
  assert.match(resultWithWrongCa.stderr, /--ca-file or HUSHRUN_CA_FILE/);

  const command = startCliCommand(
    ["run", "a.yaml", ...BASE_URL_ARGS, "--ca-file", ownCoordinator.caFile],
    options,
  );
  await command.waitForOutput(/Greets/);
  ownCoordinator = await ownCoordinator.restart();
  await (await (await SimulatedRunner.enroll(ownCoordinator)).acceptNextOffer()).passAndFinish();
  const { status, stdout } = await command.done;
  assert.equal(stdout.match(/✓/g).length, 2);
  assert.equal(status, 0);
});

test("push saves scenarios at the current commit, and answer resolves a task's questions", async (t) => {
  const {
    cli: startCli,
    api,
    runner,
    options,
  } = await createOrganization(t, {
    "scenarios/a.yaml": createScenarioYaml("Checkout", "aliases: [Complete checkout]"),
  });
  const runGit = (...args) =>
    String(
      execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.test", ...args], {
        cwd: options.cwd,
        stdio: "pipe",
      }),
    ).trim();
  runGit("init");
  runGit("remote", "add", "origin", "git@example.test:team/shop.git");
  runGit("add", ".");
  runGit("commit", "-m", "First");
  const [{ scenarioId, repositoryId }] = JSON.parse((await startCli("push", "--json").done).stdout);
  assert.equal(repositoryId, "shop");
  const { versions } = await api.call("scenario.get", { scenarioId });
  assert.deepEqual(versions[0].commitShas, [runGit("rev-parse", "HEAD")]);

  const resultWithFiles = await startCli(
    "run",
    "scenarios",
    "--task",
    "Complete checkout",
    ...BASE_URL_ARGS,
  ).done;
  assert.match(resultWithFiles.stderr, /a task runs only saved scenarios.*hushrun push/);
  assert.equal(resultWithFiles.status, 2);

  const resultWithQuestions = await startCli("run", "--task", "Complete checkout", ...BASE_URL_ARGS)
    .done;
  assert.equal(resultWithQuestions.status, 4);
  const [, runId, answerFlags] = /hushrun answer (\S+) (.*)/.exec(resultWithQuestions.stdout);
  assert.equal((await startCli("answer", runId).done).status, 2);
  const answers = answerFlags
    .match(/--answer/g)
    .flatMap((flag) => [flag, "Use test mode only; do not place a real order."]);
  const answerCommand = startCli("answer", runId, ...answers);
  const childAttempt = await runner.acceptNextOffer();
  await childAttempt.passAndFinish();
  assert.equal((await answerCommand.done).status, 0);

  const { stdout } = await startCli("watch", runId).done;
  assert.match(stdout, RegExp(`answered\\n[^]*hushrun watch ${childAttempt.runId}\\n`));
  assert.doesNotMatch(stdout, /needs answers|hushrun answer/);
  assert.match((await startCli("runs").done).stdout, RegExp(`answered .*${runId}`));
});

test("env set stores a secret from stdin, which reaches the run and is never printed", async (t) => {
  const {
    cli: startCli,
    runner,
    options,
  } = await createOrganization(t, {
    "hushrun.yaml": "baseUrl: http://localhost:3000\nvar: [A=2]",
    "a.yaml": createScenarioYaml("In", "  - Fill Password with <<env.PASSWORD>>"),
  });
  const setResult = await runHushrun(
    ["env", "set", "qa", "PASSWORD", ...BASE_URL_ARGS, "--allow", "cdn.test"],
    {
      ...options,
      input: " hunter2 #1\r\n",
    },
  );
  const updateResult = await startCli("env", "set", "qa", "--var", "A=1").done;
  assert.match(updateResult.stdout, /Secrets +PASSWORD\n +Variables +A=1\n +Allowed +cdn\.test/);
  const command = startCli("run", "a.yaml", "--env", "qa");
  const attempt = await runner.acceptNextOffer();
  assert.equal(new URL(attempt.job.baseUrl).host, "app.test");
  assert.equal(attempt.secrets.env.get("PASSWORD").reveal(), " hunter2 #1");
  await attempt.passAndFinish();
  assert.doesNotMatch(setResult.all + updateResult.all + (await command.done).all, /hunter2/);
  assert.doesNotMatch((await startCli("env", "unset", "qa", "PASSWORD").done).stdout, /PASSWORD/);
  assert.match((await startCli("run", "a.yaml", "--env", "aq").done).stderr, /did you mean "qa"/);
});

test("env set keeps the stored secret and warns when a dotenv entry is empty", async (t) => {
  const { cli: startCli, runner } = await createOrganization(t, {
    "full.env": "PASSWORD=hunter2",
    "blank.env": "PASSWORD=\nPIN=",
    "a.yaml": createScenarioYaml("In", "  - Fill Password with <<env.PASSWORD>>"),
  });
  await startCli("env", "set", "qa", ...BASE_URL_ARGS, "--values", "full.env").done;
  const { stderr } = await startCli("env", "set", "qa", "--values", "blank.env").done;
  assert.match(stderr, /PASSWORD is empty in .*blank\.env, so the stored secret is kept/);
  assert.match(stderr, /PIN is empty in .*blank\.env, so it is not stored/);
  const command = startCli("run", "a.yaml", "--env", "qa");
  const attempt = await runner.acceptNextOffer();
  assert.equal(attempt.secrets.env.get("PASSWORD").reveal(), "hunter2");
  await attempt.passAndFinish();
  assert.equal((await command.done).status, 0);
});

test("keys and runners create, list and revoke resources by name", async (t) => {
  const { cli: startCli, api } = await createOrganization(t);
  const reader = api.withKey(
    (await startCli("keys", "create", "ci", "--role", "read").done).stdout.trim(),
  );
  assert.equal((await reader.call("key.whoami")).role, "read");
  const createdKey = JSON.parse((await startCli("keys", "add", "bot", "--json").done).stdout);
  assert.equal((await api.withKey(createdKey.apiKey).call("key.whoami")).role, "run");
  await startCli("keys", "revoke", "ci").done;
  assert.equal((await reader.tryCall("key.whoami")).status, 401);

  await startCli("runners", "revoke", "simulated").done;
  await new SimulatedRunner(
    (await startCli("runners", "token", "--label", "site=lab").done).stdout,
  ).connect();
  assert.match(
    (await startCli("runners", "list").done).stdout,
    /^Name .*\nsimulated +online +0\/1 +site=lab .*\n$/,
  );
});

test("each subcommand alias resolves to its subcommand", async () => {
  const ALIASES = {
    "env show": "env get",
    "env put": "env set",
    "env create": "env set",
    "env add": "env set",
    "keys add": "keys create",
    "runners create-token": "runners token",
    "runners add": "runners token",
  };
  for (const [alias, name] of Object.entries(ALIASES)) {
    const { stdout } = await runHushrun([...alias.split(" "), "--help"]);
    assert.match(stdout, RegExp(`^Usage: hushrun ${name}\\b`), alias);
  }
});

test("run lists status counts by severity, and prints the media directory only if every run passed", async (t) => {
  const { cli: startCli, runner } = await createOrganization(t, {
    "a.yaml": createScenarioYaml("A"),
    "b.yaml": createScenarioYaml("B"),
  });
  const finishNextAttempt = async (result) => {
    const attempt = await runner.acceptNextOffer();
    await attempt.reportStep(0, {
      media: [await attempt.uploadMedia("screenshot", Buffer.from("image-bytes"))],
    });
    await attempt.reportStep(1, result.setback && { status: "failed" }, result.setback);
    await attempt.finish(result);
  };
  const mixedCommand = startCli("run", ...BASE_URL_ARGS);
  await finishNextAttempt({ recovered: true });
  await finishNextAttempt({ setback: createRunFailure("expectationFalse") });
  assert.match((await mixedCommand.done).stdout, /\n1 failed, 1 flaky in [^\n]+\n$/);
  const passingCommand = startCli("run", "a.yaml", ...BASE_URL_ARGS);
  await finishNextAttempt({});
  assert.match((await passingCommand.done).stdout, /\n1 passed in .+\nMedia +\.hushrun\n$/);
});

test("run warns about a misspelled variable, but not about another command's variable", async () => {
  const env = { HUSHRUN_BASE_ULR: "x", HUSHRUN_DATA: "x", HUSHRUN_HOST: "x" };
  const { stderr } = await runHushrun(["run"], { env });
  assert.deepEqual(stderr.match(/HUSHRUN_\w+/g), ["HUSHRUN_BASE_ULR", "HUSHRUN_BASE_URL"]);
});

test("an uncaught exception exits with 3, without printing the error's message", async () => {
  const cwd = createDirectoryWithFiles({
    "crash.cjs":
      'process.once("newListener", function onNewListener(name) { name === "uncaughtException" ? process.nextTick(() => { throw new TypeError("hunter2") }) : process.once("newListener", onNewListener) })',
  });
  const { status, stderr } = await runHushrun(["schema"], {
    cwd,
    env: { NODE_OPTIONS: "-r ./crash.cjs" },
  });
  assert.match(stderr, /TypeError\s+at .*crash\.cjs/);
  assert.doesNotMatch(stderr, /hunter2/);
  assert.equal(status, 3);
});

test("watch times out when the coordinator never responds", async (t) => {
  const server = createServer(() => {}).listen(0, "127.0.0.1");
  t.after(() => server.close().closeAllConnections());
  await once(server, "listening");
  const env = { HUSHRUN_URL: `http://127.0.0.1:${server.address().port}`, HUSHRUN_API_KEY: "key" };
  const { status, stderr } = await runHushrun(["watch", "run_1", "--timeout", "1"], { env });
  assert.match(stderr, /Cannot reach the coordinator.*no response within 5 s/);
  assert.equal(status, 3);
});

test("run links a run to the pushed scenario only if the file is unchanged", async (t) => {
  const { cli: startCli, api, runner, options } = await createOrganization(t);
  await startCli("push", "a.yaml").done;
  const runAndPass = async () => {
    const command = startCli("run", "a.yaml", ...BASE_URL_ARGS);
    const attempt = await runner.acceptNextOffer();
    await attempt.passAndFinish();
    assert.equal((await command.done).status, 0);
    return attempt.runId;
  };
  const runId = await runAndPass();
  writeFileSync(join(options.cwd, "a.yaml"), createScenarioYaml("Greets", "  - Go back"));
  await runAndPass();
  const [{ scenarioId, recentRuns }] = (await api.call("scenario.list", {})).scenarios;
  assert.deepEqual(recentRuns, [{ runId, status: "passing", flaky: false }]);
  assert.equal((await api.call("run.list", { scenarioId })).runs[0].scenarioVersion, 1);
});
