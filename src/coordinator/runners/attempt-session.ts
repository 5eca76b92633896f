import { LIMITS } from "../../protocol/limits.ts";
import type { Redacted } from "../../protocol/redacted-text.ts";
import type { AttemptRef, MediaHeader } from "../../protocol/runner-channel.ts";
import type { AttemptReport, JobSecrets } from "../../protocol/runner-job.ts";
import type { Logger } from "../../runtime/logger.ts";
import type { TaggedSpan } from "../../secrets/matching/text-spans.ts";
import { toError } from "../../util/errors.ts";
import { createAuditEntry } from "../audit-log.ts";
import {
  canReceiveSecrets,
  type ExecutionSlot,
  type RunnerCandidate,
} from "../dispatch/run-requirements.ts";
import type { DecryptedEnvironment } from "../environments/decrypted-environment.ts";
import type { EnvironmentStore } from "../environments/environment-store.ts";
import { computeSha256 } from "../ids-and-hashes.ts";
import type { Vault } from "../keys/vault.ts";
import { getMediaKey, type MediaStore } from "../media/media-store.ts";
import {
  computePlanDigest,
  getPlaybookId,
  type PreparedAttempt,
} from "../runs/attempt-preparer.ts";
import { redactAttemptReport } from "../runs/redaction.ts";
import type { RunStateMachine } from "../runs/run-state-machine.ts";
import type { RunWriter } from "../runs/run-writer.ts";
import type { Database, RunnerRow } from "../store/schema.ts";

const OUTDATED_RUNNER_REASON =
  "this runner cannot mask the secrets that it was not sent; upgrade it";
const UNTRUSTED_RUNNER_REASON =
  "the page may show a secret of an environment that this runner is not trusted with";

/**
 * Answers a runner's `findSecrets` lookups for one attempt. A runner could use the lookups as an
 * oracle to recover a secret, so they omit environments whose secrets it may not receive. If such a
 * secret appears, the attempt's later media is discarded without notifying the runner.
 */
class ScreenshotGuard {
  /** Set once the attempt's screenshots and video are being discarded. */
  withholdReason?: string;
  readonly #prepared: PreparedAttempt;
  readonly #trustedEnvironments: DecryptedEnvironment[];
  readonly #untrustedEnvironments: DecryptedEnvironment[];

  /** `isResumed` is true if the attempt began on an earlier connection, with unknown lookups. */
  constructor(prepared: PreparedAttempt, runner: RunnerCandidate, isResumed: boolean) {
    const { job, secretScope } = prepared;
    this.#prepared = prepared;
    this.#trustedEnvironments = secretScope.environments.filter(({ id }) =>
      canReceiveSecrets(runner, id),
    );
    this.#untrustedEnvironments = secretScope.environments.filter(
      ({ id }) => !canReceiveSecrets(runner, id),
    );
    if (!job.hasOtherSecrets) return;
    if (!runner.capacity.supportsMasking) this.withholdReason = OUTDATED_RUNNER_REASON;
    else if (isResumed && this.#untrustedEnvironments.length > 0)
      this.withholdReason = UNTRUSTED_RUNNER_REASON;
  }

  findSecrets(text: string): TaggedSpan<string>[] {
    const spans = this.#prepared.secretScope.findSecrets(text, this.#trustedEnvironments);
    const isMasked = ({ start, end }: TaggedSpan<string>): boolean =>
      spans.some((span) => span.start <= start && span.end >= end);
    if (
      this.#untrustedEnvironments.some(
        ({ redactor }) => !redactor.findRegisteredSecrets(text).every(isMasked),
      )
    ) {
      this.withholdReason ??= UNTRUSTED_RUNNER_REASON;
    }
    return spans;
  }

  /** Removes references to discarded media from `report`; adds `withholdReason` to `observed`. */
  filterReport(report: AttemptReport): AttemptReport {
    if (!this.withholdReason || report.type === "step.started") return report;
    if (report.type === "attempt.finished") {
      return { ...report, result: { ...report.result, video: undefined } };
    }
    const { result } = report;
    if (result.media.length === 0) return report;
    const observed = [
      ...result.observed,
      `There is no screenshot: ${this.withholdReason}.` as Redacted,
    ];
    return { ...report, result: { ...result, observed, media: [], mark: undefined } };
  }
}

type UpdateMethod = "updateRun" | "updateRunDeferred";

/**
 * Step reports are deferred, because the runner does not wait for their commit. The first step, a
 * step failure and the verdict commit immediately, because subscribers wait for them.
 */
function getUpdateMethod(report: AttemptReport): UpdateMethod {
  if (report.type === "step.started") return report.step === 0 ? "updateRun" : "updateRunDeferred";
  return report.type === "step.finished" && !report.setback ? "updateRunDeferred" : "updateRun";
}

const hasStartedStep = (run: RunStateMachine): boolean => /[^-]/.test(run.row.stepStates);

export interface AttemptSessionDependencies {
  log: Logger;
  vault: Vault;
  media: MediaStore;
  environments: EnvironmentStore;
  runWriter: RunWriter;
  leaseMs: number;
}

type AttemptRunner = RunnerCandidate & Pick<RunnerRow, "id" | "name">;

/**
 * Converts the messages of one attempt on one connection into run updates. Each method resolves to
 * undefined or false once the attempt is no longer assigned to this runner.
 */
export class AttemptSession {
  readonly ref: AttemptRef;
  readonly slot: ExecutionSlot;
  readonly screenshotGuard: ScreenshotGuard;
  /** The runner has already finished or declined the attempt, so it needs no `abort` message. */
  isReleasedByRunner = false;
  readonly #dependencies: AttemptSessionDependencies;
  readonly #runner: AttemptRunner;
  readonly #prepared: PreparedAttempt;
  /** The hashes of the run's stored and in-flight media files. */
  readonly #mediaHashes: Set<string>;
  #mediaBytes: number;
  #lastSubmission: Promise<unknown> = Promise.resolve();

  constructor(
    dependencies: AttemptSessionDependencies,
    runner: AttemptRunner,
    ref: AttemptRef,
    slot: ExecutionSlot,
    prepared: PreparedAttempt,
    isResumed: boolean,
  ) {
    this.screenshotGuard = new ScreenshotGuard(prepared, runner, isResumed);
    this.#dependencies = dependencies;
    this.#runner = runner;
    this.ref = ref;
    this.slot = slot;
    this.#prepared = prepared;
    this.#mediaHashes = new Set(prepared.mediaHashes);
    this.#mediaBytes = prepared.mediaBytes;
  }

  /** Commits the start of the attempt, and only then returns its secrets. */
  async acceptOffer(): Promise<JobSecrets | undefined> {
    const { environments, leaseMs } = this.#dependencies;
    const { secretResolver, revision } = this.#prepared;
    const currentRevision = (await environments.findRunEnvironment(this.#prepared))?.revision ?? 0;
    const isStarted = await this.#updateRun((run) => {
      // Never send the secrets of a new revision with the origins of an older one.
      if (
        !hasStartedStep(run) &&
        (currentRevision !== revision || run.row.offeredRevision !== revision)
      ) {
        run.requeue();
        return false;
      }
      run.startAttempt();
      run.renewLease(leaseMs);
      const secretNames = [
        ...secretResolver.names.env,
        ...secretResolver.names.api.map((name) => `api.${name}`),
      ];
      const actor = {
        id: this.#runner.id,
        name: this.#runner.name,
        organizationId: run.row.organizationId,
      };
      if (secretNames.length)
        run.auditEntries.push(createAuditEntry(actor, "values.send", run.row.id, secretNames));
      return true;
    });
    return isStarted ? secretResolver.reveal() : undefined;
  }

  async declineOffer(): Promise<void> {
    this.isReleasedByRunner = true;
    await this.#updateRun((run) =>
      hasStartedStep(run)
        ? run.markRunnerLost("The runner abandoned the run after it had started.")
        : run.requeue(),
    );
  }

  /** Call on disconnect. A started attempt keeps its lease, because the runner can reconnect. */
  async requeueIfNotStarted(): Promise<void> {
    await this.#updateRun((run) => run.row.status !== "running" && run.requeue());
  }

  /** Returns whether the attempt is still assigned. Extends its lease if `isListedInHeartbeat`. */
  renewLease(isListedInHeartbeat: boolean): Promise<boolean | undefined> {
    const { runWriter, leaseMs } = this.#dependencies;
    // Bypass `#lastSubmission`, so that a slow media store cannot make the lease expire.
    return runWriter.updateRun(this.ref.runId, (run) => {
      if (!run.isAssignedAttempt(this.#runner.id, this.ref)) return false;
      if (isListedInHeartbeat) run.renewLease(leaseMs);
      return true;
    });
  }

  storeReport(seq: number, receivedReport: AttemptReport): Promise<boolean | undefined> {
    const { outline, secretScope, job } = this.#prepared;
    const report = this.screenshotGuard.filterReport(
      redactAttemptReport(receivedReport, secretScope.redact),
    );
    if (report.type === "attempt.finished") this.isReleasedByRunner = true;
    const receivedAt = Date.now();
    return this.#applySequencedMessage(seq, getUpdateMethod(report), (run) => {
      if (report.type !== "attempt.finished") {
        const step = outline[report.step];
        if (!step)
          throw new Error(
            `The report refers to step ${report.step}, but the run has ${outline.length} steps.`,
          );
        if (report.type === "step.started") run.startStep(step, receivedAt);
        else run.finishStep(step, report.result, report.setback, receivedAt);
        return;
      }
      run.finishAttempt(report.result);
      const { playbook } = report.result;
      if (!playbook || run.row.status !== "passing") return;
      const id = getPlaybookId(run.row);
      const body = this.#dependencies.vault.seal(id, playbook);
      run.playbook = { id, body, planDigest: computePlanDigest(job.plan), updatedAt: Date.now() };
    });
  }

  storeMedia({ seq, contentType }: MediaHeader, bytes: Uint8Array): Promise<boolean | undefined> {
    const { runId } = this.ref;
    const hash = computeSha256(bytes);
    const byteCount = bytes.length;
    let isNew = false;
    const storePromise =
      this.#mediaHashes.has(hash) || this.screenshotGuard.withholdReason
        ? undefined
        : this.#writeMediaFile(hash, bytes, contentType).then((isStored) => {
            isNew = isStored;
          });
    this.#lastSubmission = this.#lastSubmission.then(() => storePromise);
    // Commit a video immediately: above MAX_PENDING_BYTES, the socket is paused until the commit.
    return this.#applySequencedMessage(
      seq,
      contentType === "video/webm" ? "updateRun" : "updateRunDeferred",
      (run) => {
        if (!isNew) return;
        run.setColumns({ mediaBytes: run.row.mediaBytes + byteCount });
        run.mediaRows.push({ runId, hash, contentType, bytes: byteCount, createdAt: Date.now() });
      },
    );
  }

  /** Returns false instead of throwing, so that a media write error does not lose the verdict. */
  async #writeMediaFile(hash: string, bytes: Uint8Array, contentType: string): Promise<boolean> {
    const { media, log } = this.#dependencies;
    const { runId } = this.ref;
    this.#mediaHashes.add(hash);
    try {
      this.#mediaBytes += bytes.length;
      if (this.#mediaBytes > LIMITS.mediaBytesPerRun) {
        throw new Error(`A run can store at most ${LIMITS.mediaBytesPerRun} bytes of media.`);
      }
      await media.put(getMediaKey(runId, hash), bytes, contentType);
      return true;
    } catch (error) {
      this.#mediaHashes.delete(hash);
      log.error("Cannot store a screenshot or video", { runId, error: toError(error) });
      return false;
    }
  }

  #applySequencedMessage(
    seq: number,
    updateMethod: UpdateMethod,
    update: (run: RunStateMachine) => void,
  ): Promise<boolean | undefined> {
    return this.#updateRun((run) => {
      if (seq <= run.row.seq) return true;
      if (seq !== run.row.seq + 1 || run.row.status !== "running") {
        throw new Error(
          `Unexpected message seq=${seq} for run ${run.row.id}: last seq=${run.row.seq}, status=${run.row.status}.`,
        );
      }
      update(run);
      if (run.isAssignedAttempt(this.#runner.id, this.ref)) run.setColumns({ seq });
      return true;
    }, updateMethod);
  }

  /** Submits updates to `runWriter` in call order, without waiting for earlier ones to commit. */
  async #updateRun<Result>(
    update: (run: RunStateMachine) => Result,
    updateMethod: UpdateMethod = "updateRun",
  ): Promise<Result | undefined> {
    const submission = this.#lastSubmission.then(() => ({
      committed: this.#dependencies.runWriter[updateMethod](this.ref.runId, (run) =>
        run.isAssignedAttempt(this.#runner.id, this.ref) ? update(run) : undefined,
      ),
    }));
    this.#lastSubmission = submission;
    return (await submission).committed;
  }
}

/** Reclaims every attempt assigned to `runnerId`, except `retainedAttempts`. */
export async function reclaimAttempts(
  { db, runWriter }: { db: Database; runWriter: RunWriter },
  runnerId: string,
  retainedAttempts: AttemptRef[],
  summary: string,
): Promise<void> {
  const assigned = await db
    .selectFrom("runs")
    .select(["id as runId", "attempt"])
    .where("runnerId", "=", runnerId)
    .execute();
  const reclaimed = assigned.filter(
    (ref) =>
      !retainedAttempts.some(
        ({ runId, attempt }) => runId === ref.runId && attempt === ref.attempt,
      ),
  );
  await Promise.all(
    reclaimed.map((ref) =>
      runWriter.updateRun(
        ref.runId,
        (run) => run.isAssignedAttempt(runnerId, ref) && run.markRunnerLost(summary),
      ),
    ),
  );
}
