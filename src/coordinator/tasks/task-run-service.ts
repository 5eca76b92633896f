import { planScenario } from "../../language/planner.ts";
import {
  type AnsweredTask,
  applyAnswers,
  formatChildTaskText,
} from "../../language/tasks/clarification-answers.ts";
import type { UnresolvedTask } from "../../language/tasks/clarification-questions.ts";
import { formatNoModelMessage, resolveTask } from "../../language/tasks/index.ts";
import type { ExecutionPlan } from "../../protocol/execution-plan.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type {
  CreatedRun,
  CreateRunRequest,
  TaskResolution,
} from "../../protocol/operations/runs.ts";
import type { ApiCaller } from "../access/authenticator.ts";
import {
  assertWithinLimit,
  HttpApiError,
  throwNotFoundError,
  throwValidationError,
} from "../api-errors.ts";
import type { EnvironmentStore } from "../environments/environment-store.ts";
import { deriveStableId } from "../ids-and-hashes.ts";
import type { SealedColumn, Vault } from "../keys/vault.ts";
import type { RedactFunction } from "../runs/redaction.ts";
import { toRunRecord } from "../runs/run-queries.ts";
import { createCombinedRedactFunction } from "../runs/run-secrets.ts";
import type { RunSubmitter } from "../runs/run-submitter.ts";
import type { NewRun, RunWriter } from "../runs/run-writer.ts";
import type { SavedScenario, ScenarioStore } from "../scenarios/scenario-store.ts";
import { type JsonColumn, parseJsonColumn } from "../store/json-column.ts";
import { migrateReviewState, type Version1ReviewState } from "../store/review-state-migration.ts";
import type { Database, ReviewState, RunDetails, RunRow } from "../store/schema.ts";
import { assertNoStoredSecrets, findLiteralPasswords } from "./secret-detection.ts";

/**
 * The details of a `review_required` run. `asked` is encrypted, and `task` and `resolution` are
 * redacted. `channelContext` is stored verbatim.
 */
type ReviewDetails = RunDetails & { asked: SealedColumn<ReviewState | Version1ReviewState> };

/** The state that a child run inherits from its `review_required` parent. */
interface ParentContext {
  runId: string;
  /** The parent's task, with the new answers applied. */
  task: AnsweredTask;
  passwords?: string[];
}

function toCreatedRun([row]: RunRow[]): CreatedRun {
  const {
    runId,
    resolution,
    parentRunId,
    workflowRunId = "",
    scenarioId = "",
  } = toRunRecord(row as RunRow);
  return resolution
    ? { runId, status: "review_required", resolution, parentRunId }
    : { runId, workflowRunId, scenarioId, parentRunId };
}

const redactResolution = (input: UnresolvedTask, redact: RedactFunction): TaskResolution => ({
  kind: input.kind,
  assumptions: input.assumptions.map(redact),
  questions: input.questions.map(({ text }) => redact(text)),
  ambiguities: input.ambiguities.map(redact),
});

interface TaskRunDependencies {
  db: Database;
  vault: Vault;
  environments: EnvironmentStore;
  scenarios: ScenarioStore;
  submitter: RunSubmitter;
  runWriter: RunWriter;
}

/** Creates runs from a natural-language task or a saved scenario, and from clarification answers. */
export class TaskRunService {
  readonly #dependencies: TaskRunDependencies;

  constructor(dependencies: TaskRunDependencies) {
    this.#dependencies = dependencies;
  }

  /** Handles `POST /api/runs`. */
  async createRun(caller: ApiCaller, request: CreateRunRequest): Promise<CreatedRun> {
    const { submitter } = this.#dependencies;
    const { scenarioId, naturalLanguageTask, channelContext = {}, idempotencyKey: key } = request;
    if (!scenarioId === !naturalLanguageTask) {
      throwValidationError(
        ["scenarioId"],
        "give exactly one of scenarioId and naturalLanguageTask",
      );
    }
    const contextBytes = Buffer.byteLength(JSON.stringify(channelContext));
    assertWithinLimit(contextBytes, LIMITS.channelContextBytes, "bytes of channelContext");
    const idempotency = key ? { key, request } : undefined;
    return toCreatedRun(
      await submitter.submitRuns(caller, idempotency, async () => [
        await this.#buildRun(caller, request),
      ]),
    );
  }

  /**
   * Creates the child of the `review_required` run `parent`, and sets the parent's `childRunId`.
   */
  async answerRun(caller: ApiCaller, parent: RunRow, input: string[]): Promise<CreatedRun> {
    const { vault, submitter, runWriter } = this.#dependencies;
    if (parent.status !== "review_required") {
      throwValidationError(["answers"], `the run is ${parent.status} and has no questions`);
    }
    const details = parseJsonColumn(parent.details as JsonColumn<ReviewDetails>);
    const { request, task, questions, passwords } = migrateReviewState(
      vault.open(parent.organizationId, details.asked),
    );
    if (input.length !== questions.length) {
      throwValidationError(
        ["answers"],
        `must contain one answer for each question, in order: ${questions.length}`,
      );
    }
    const answers = input.map((answer) => answer.trim());
    const environments = await this.#dependencies.environments.list(parent.organizationId);
    for (const [index, answer] of answers.entries()) {
      assertNoStoredSecrets(answer, environments, ["answers", index]);
    }
    const taskText = formatChildTaskText(request.naturalLanguageTask ?? "", questions, answers);
    assertWithinLimit(taskText.length, LIMITS.textLength, "characters in a task with its answers");
    const childRequest = { ...request, naturalLanguageTask: taskText };
    const idempotency = { key: vault.sign("answers", parent.id, ...answers), request: parent.id };
    const context = { runId: parent.id, task: applyAnswers(task, questions, answers), passwords };
    const created = toCreatedRun(
      await submitter.submitRuns(caller, idempotency, async () => [
        await this.#buildRun(caller, childRequest, context),
      ]),
    );
    // If this write fails, the request fails, and retrying the answers returns the same child.
    await runWriter.setDetails(parent.id, { ...details, childRunId: created.runId });
    return created;
  }

  async #listRepositoryScenarios(
    { organizationId }: ApiCaller,
    { repositoryId, commitSha }: CreateRunRequest,
  ): Promise<SavedScenario[]> {
    const { db, scenarios } = this.#dependencies;
    const repository = await db
      .selectFrom("repositories")
      .select("id")
      .where("organizationId", "=", organizationId)
      .where("id", "=", repositoryId)
      .executeTakeFirst();
    if (!repository)
      throwNotFoundError("repository; create one with repository.put or hushrun push");
    return scenarios.listScenarios(organizationId, repositoryId, commitSha);
  }

  async #buildRun(
    caller: ApiCaller,
    request: CreateRunRequest,
    parent?: ParentContext,
  ): Promise<NewRun> {
    const {
      repositoryId,
      baseUrl,
      commitSha,
      channelContext,
      naturalLanguageTask: taskText,
    } = request;
    const task = parent?.task ?? { request: taskText ?? "", answers: {} };
    const { vault, submitter } = this.#dependencies;
    const { organizationId } = caller;
    const savedScenarios = await this.#listRepositoryScenarios(caller, request);
    const scenarios = savedScenarios.map(({ scenario }) => scenario);
    const environment = await submitter.resolveEnvironment(caller, request);
    const secretNames = [...(environment?.secrets.keys() ?? [])];
    const passwords = taskText
      ? [...new Set([...(parent?.passwords ?? []), ...findLiteralPasswords(task, secretNames)])]
      : undefined;
    const factory = await submitter.createFactory(caller, request.trigger, environment, {
      passwords,
    });
    const details: RunDetails = { baseUrl, commitSha, channelContext, parentRunId: parent?.runId };

    const createQueuedRun = (
      plan: ExecutionPlan,
      scenarioId: string,
      source?: SavedScenario,
    ): Promise<NewRun> => {
      const { networkAllowlist, networkIgnore } = request;
      return factory.createQueuedRun(
        { scenarioId, repositoryId, requires: source?.scenario.requires },
        { plan, baseUrl, networkAllowlist, networkIgnore, passwords },
        { ...details, scenarioVersion: source?.version, scenarioSource: source?.source },
      );
    };

    if (taskText === undefined) {
      const selected =
        savedScenarios.find(({ scenarioId }) => scenarioId === request.scenarioId) ??
        throwNotFoundError("scenario in this repository");
      const plan = planScenario(selected.scenario, (name) =>
        scenarios.find((scenario) => scenario.name === name),
      );
      return createQueuedRun(plan, selected.scenarioId, selected);
    }

    const environments = await this.#dependencies.environments.list(organizationId);
    assertNoStoredSecrets(taskText, environments, ["naturalLanguageTask"]);
    const redact = createCombinedRedactFunction(environments, passwords);
    details.task = redact(taskText);
    const resolved = resolveTask({ task, savedScenarios: scenarios, secretNames });
    if (resolved.kind === "needs_clarification") {
      const reviewDetails: ReviewDetails = {
        ...details,
        resolution: redactResolution(resolved, redact),
        asked: vault.seal(organizationId, {
          request,
          task,
          questions: resolved.questions,
          passwords,
        }),
      };
      const [firstLine = ""] = details.task.trim().split("\n");
      return factory.createReviewRun(
        firstLine.slice(0, LIMITS.nameLength),
        repositoryId,
        reviewDetails,
      );
    }
    const source = savedScenarios.find(({ scenario }) => scenario === resolved.scenario);
    // An identical task gets the same `scenarioId`, so it reuses its playbook.
    const scenarioId =
      source?.scenarioId ??
      deriveStableId("scn", vault.sign(organizationId, repositoryId, taskText));
    const newRun = await createQueuedRun(resolved.plan, scenarioId, source);
    if (parseJsonColumn(newRun.run.row.needs).model && !(await submitter.isModelOnline(caller))) {
      throw new HttpApiError("model_unavailable", redact(formatNoModelMessage(resolved)));
    }
    return newRun;
  }
}
