import type { BrowserContext } from "../browser/driver.ts";
import { EgressPolicy } from "../egress/policy.ts";
import type { RunFailure } from "../protocol/run-outcome.ts";
import type { AttemptResult } from "../protocol/runner-job.ts";
import { addLiteralCredentials } from "../secrets/literal-credentials.ts";
import { Redactor } from "../secrets/redactor.ts";
import { Secret } from "../secrets/secret.ts";
import { FillTracker } from "./actions/fill-tracker.ts";
import { AttemptClipboard } from "./attempt-clipboard.ts";
import { EvidenceRecorder } from "./evidence/evidence-recorder.ts";
import { redactFailure } from "./evidence/step-result.ts";
import { ApiTarget } from "./http/api-target.ts";
import { StagingAuth } from "./http/staging-auth.ts";
import { MessageFormatter } from "./message-formatter.ts";
import { PageState } from "./page-state/page-state.ts";
import { PlanRunner } from "./plan-runner.ts";
import { observeCredentials } from "./secrets/credential-observer.ts";
import { MaskController } from "./secrets/mask-controller.ts";
import { SecretFieldTracker } from "./secrets/secret-field-tracker.ts";
import { SecretLookup } from "./secrets/secret-lookup.ts";
import type { AttemptContext, AttemptOptions } from "./step-context.ts";
import { createBrowserCrashError } from "./step-error.ts";
import { PlaybookStore } from "./targets/playbook-store.ts";
import { TemplateResolver } from "./template-resolver.ts";

type PreparedAttempt = Pick<
  AttemptContext,
  "options" | "job" | "redactor" | "secretLookup" | "templates" | "apiTarget"
>;

const createEarlyResult = (redactor: Redactor, failure: RunFailure): AttemptResult => ({
  setback: redactFailure(redactor, failure),
  recovered: false,
});

async function runInBrowserContext(
  browserContext: BrowserContext,
  prepared: PreparedAttempt,
): Promise<AttemptResult> {
  const { options, job, redactor, secretLookup, templates } = prepared;
  const { output, log, signal } = options;
  const pageState = new PageState(browserContext);
  const masks = new MaskController(browserContext, redactor, templates, job.plan);
  const maskError = await masks.start(pageState.page);
  if (maskError) return createEarlyResult(redactor, maskError);
  observeCredentials(browserContext, redactor);
  const recorder = new EvidenceRecorder({
    browserContext,
    redactor,
    secretLookup,
    output,
    video: job.plan.video,
    log,
  });
  const onAbort = (): void => {
    recorder.stop();
    void browserContext.close();
  };
  signal.addEventListener("abort", onAbort);
  try {
    const formatter = new MessageFormatter(redactor);
    const playbookStore = new PlaybookStore(job.playbook, formatter);
    const runner = new PlanRunner({
      ...prepared,
      pageState,
      masks,
      secretFields: new SecretFieldTracker(browserContext, redactor),
      clipboard: new AttemptClipboard(browserContext, prepared),
      recorder,
      formatter,
      playbook: playbookStore,
      baselines: new Map(),
      fills: new FillTracker(),
    });
    await runner.runPlan();
    void browserContext.close();
    const { failure, hasRecovered } = runner;
    const isCleanPass = !failure && !hasRecovered;
    const video = await recorder.finishVideo({ isCleanPass });
    signal.throwIfAborted();
    // A recovery does not update the targets, so that it is reported until the step is edited.
    const playbook = hasRecovered
      ? { ...playbookStore.updated, targets: playbookStore.previous.targets }
      : playbookStore.updated;
    return {
      setback: failure,
      recovered: hasRecovered,
      video,
      playbook: failure ? undefined : playbook,
    };
  } finally {
    signal.removeEventListener("abort", onAbort);
    recorder.stop();
  }
}

async function prepareAndRunAttempt(
  options: AttemptOptions,
  redactor: Redactor,
): Promise<AttemptResult> {
  const { job, secrets, findStoredSecrets, browser, profile, signal } = options;
  const createFailureResult = (failure: RunFailure): AttemptResult =>
    createEarlyResult(redactor, failure);
  const secretLookup = findStoredSecrets && new SecretLookup(findStoredSecrets, redactor);
  const findHostSecret: AttemptOptions["findHostSecret"] = (name, origin) => {
    const secret = options.findHostSecret(name, origin);
    if (secret) secretLookup?.hostSecrets.add(secret);
    return secret;
  };
  const templates = new TemplateResolver(job, secrets, redactor);
  const missingValueError = templates.findMissingValueFailure(job.plan);
  if (missingValueError) return createFailureResult(missingValueError);
  const policy = new EgressPolicy(job, options.networkRules);
  const stagingAuth = StagingAuth.create({ job, secrets, redactor });
  if (stagingAuth && !(stagingAuth instanceof StagingAuth)) return createFailureResult(stagingAuth);
  const apiTarget = ApiTarget.create({
    job,
    secrets,
    findHostSecret,
    redactor,
    policy,
    stagingAuth,
  });
  if (!(apiTarget instanceof ApiTarget)) return createFailureResult(apiTarget);

  let browserContext: BrowserContext | undefined;
  try {
    browserContext = await browser.createContext({ policy, viewport: job.plan.viewport, profile });
    await stagingAuth?.installInterceptor(browserContext);
    return await runInBrowserContext(browserContext, {
      options,
      job,
      redactor,
      secretLookup,
      templates,
      apiTarget,
    });
  } catch (error) {
    signal.throwIfAborted();
    if (browserContext && browser.isAlive) throw error;
    return createFailureResult(createBrowserCrashError());
  } finally {
    void browserContext?.close();
  }
}

/** Runs one attempt of a job in a new browser context. All of its output is redacted. */
export async function runAttempt(options: AttemptOptions): Promise<AttemptResult> {
  const { job, secrets, log } = options;
  const redactor = new Redactor([...secrets.env.values(), ...secrets.api.values()]);
  for (const { placeholder, text } of job.literalSecrets ?? []) {
    redactor.addDerivedSecret(new Secret(placeholder, text));
  }
  addLiteralCredentials(
    redactor,
    job.plan.steps.map(({ step }) => step),
  );
  const removeLogRedactor = log.addRedactor(redactor);
  try {
    return await prepareAndRunAttempt(options, redactor);
  } finally {
    removeLogRedactor();
  }
}
