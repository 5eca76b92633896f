// The dependencies of an attempt and of one of its steps.

import type { Browser, Realm } from "../browser/driver.ts";
import { RealmDestroyedError } from "../browser/driver-errors.ts";
import { InjectedClient } from "../browser/injected-client.ts";
import type { OperatorNetworkRules } from "../egress/policy.ts";
import { getStepDenialReason } from "../language/tasks/step-authorization.ts";
import type { AttemptReport, MediaFile, RunnerJob } from "../protocol/runner-job.ts";
import type { Step } from "../protocol/step.ts";
import type { Logger } from "../runtime/logger.ts";
import type { RunSecrets } from "../secrets/connection-seal.ts";
import type { Redactor } from "../secrets/redactor.ts";
import type { Secret } from "../secrets/secret.ts";
import type { FillTracker } from "./actions/fill-tracker.ts";
import type { BaselineStore } from "./assertions/assertion.ts";
import type { AttemptClipboard } from "./attempt-clipboard.ts";
import type { EvidenceRecorder } from "./evidence/evidence-recorder.ts";
import type { StepLog } from "./evidence/step-log.ts";
import type { ActionGuard } from "./goals/goal-dependencies.ts";
import type { ModelClient } from "./goals/model-client.ts";
import type { ApiTarget } from "./http/api-target.ts";
import type { MessageFormatter } from "./message-formatter.ts";
import type { PageState } from "./page-state/page-state.ts";
import { PageWaiter } from "./page-state/page-waiter.ts";
import { Progress } from "./progress.ts";
import type { MaskController } from "./secrets/mask-controller.ts";
import type { SecretFieldTracker } from "./secrets/secret-field-tracker.ts";
import type { SecretLookup, StoredSecretFinder } from "./secrets/secret-lookup.ts";
import { StepError } from "./step-error.ts";
import type { StorageStateCache } from "./storage-state-cache.ts";
import type { PlaybookStore } from "./targets/playbook-store.ts";
import type { TemplateResolver } from "./template-resolver.ts";

/** Receives an attempt's redacted output, in order. */
export interface AttemptOutput {
  sendReport(report: Exclude<AttemptReport, { type: "attempt.finished" }>): void;
  sendMedia(file: MediaFile): void;
}

export interface AttemptOptions {
  job: RunnerJob;
  secrets: RunSecrets;
  browser: Browser;
  /** The device profile to emulate. */
  profile?: string;
  /** Returns the runner host's secret `name`, if the operator allowed it for `origin`. */
  findHostSecret(name: string, origin: string): Secret | undefined;
  /** Set if the app could show a stored secret that is not in `secrets`. */
  findStoredSecrets?: StoredSecretFinder;
  /** The operator's network restrictions, which apply to every run. */
  networkRules?: OperatorNetworkRules;
  /** Without it, `reuse` signs in on every run. */
  storageStateCache?: StorageStateCache;
  /** Without it, a goal can only replay the steps in the playbook. */
  model?: ModelClient;
  output: AttemptOutput;
  /** Closes the browser context at once, and makes `runAttempt` reject. */
  signal: AbortSignal;
  log: Logger;
}

/** What the steps of one attempt share. */
export interface AttemptContext {
  readonly options: AttemptOptions;
  readonly job: RunnerJob;
  readonly pageState: PageState;
  readonly recorder: EvidenceRecorder;
  readonly redactor: Redactor;
  /** Absent if the runner was sent every stored secret that the app could show. */
  readonly secretLookup?: SecretLookup;
  readonly secretFields: SecretFieldTracker;
  readonly masks: MaskController;
  readonly clipboard: AttemptClipboard;
  readonly formatter: MessageFormatter;
  readonly templates: TemplateResolver;
  readonly apiTarget: ApiTarget;
  readonly playbook: PlaybookStore;
  readonly baselines: BaselineStore;
  readonly fills: FillTracker<StepContext>;
}

export interface StepContextOptions {
  timeoutMs: number;
  signal: AbortSignal;
  log: StepLog;
  /** Identifies the step in the playbook. Without it, no target is recorded or recovered. */
  playbookKey?: string;
  /** Whether a renamed target may be recovered, which requires a later assertion to confirm it. */
  mayRecover?: boolean;
  /** The following step, whose assertions can be about this step's action. */
  nextStep?: Step;
  /** Replaces the plan's side-effect policy, for a step that a model proposed. */
  guard?: ActionGuard;
}

export class StepContext {
  readonly attempt: AttemptContext;
  readonly pageState: PageState;
  readonly step: Step;
  readonly options: StepContextOptions;
  readonly progress: Progress;
  readonly waiter: PageWaiter;
  readonly injected: InjectedClient;
  readonly log: StepLog;
  /** Input has been dispatched to the page. */
  hasDispatchedInput = false;
  /** The action is complete, and only the assertions remain. */
  isActionComplete = false;

  constructor(attempt: AttemptContext, step: Step, options: StepContextOptions) {
    const { pageState, formatter, job } = attempt;
    const { refreshTracker } = pageState.network;
    this.attempt = attempt;
    this.pageState = pageState;
    this.step = step;
    this.options = options;
    this.log = options.log;
    this.progress = new Progress(options.timeoutMs, options.signal);
    this.waiter = new PageWaiter(this.progress, {
      pageState,
      formatter,
      browser: attempt.options.browser,
      baseUrl: job.baseUrl,
    });
    this.injected = new InjectedClient(options.signal, ({ frameId, url }, content) => {
      refreshTracker.onRefreshDeclared(frameId, url, content);
      return refreshTracker.isRefreshPending(frameId);
    });
  }

  /** Throws `RealmDestroyedError` between two documents, which makes `pollUntil` poll again. */
  get mainRealm(): Realm {
    const { mainRealm } = this.pageState.page;
    if (!mainRealm) throw new RealmDestroyedError();
    return mainRealm;
  }

  /** Throws unless the task allows the step. `controlNames` are the controls that it would activate. */
  authorizeAction(controlNames: string[]): void {
    const { guard } = this.options;
    const denialReason = guard
      ? guard(controlNames)
      : getStepDenialReason(this.attempt.job.plan.authority, this.step, controlNames);
    if (!denialReason) return;
    throw new StepError({
      cause: "nothingProven",
      summary: denialReason,
      suggestedAction: "If that is intended, allow it in the task or its answers.",
    });
  }
}
