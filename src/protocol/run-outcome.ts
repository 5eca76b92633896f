/** The verdict, validity and next action of each run status, used by every API and report. */
const OUTCOMES = {
  queued: { validity: "not_evaluated", next: "wait" },
  running: { validity: "not_evaluated", next: "wait" },
  retrying: { validity: "not_evaluated", next: "wait" },
  passing: { verdict: "passed", validity: "valid", next: "none" },
  failed: { verdict: "failed", validity: "valid", next: "evidence" },
  unverified: { verdict: "unverified", validity: "valid", next: "evidence" },
  canceled: { verdict: "unverified", validity: "valid", next: "none" },
  invalid: { verdict: "unverified", validity: "invalid", next: "retry" },
  review_required: { validity: "not_evaluated", next: "none" },
} as const satisfies Record<string, RunOutcome>;

export const VERDICTS = ["passed", "failed", "unverified"] as const;
export const VALIDITIES = ["not_evaluated", "valid", "invalid"] as const;
export const NEXT_ACTIONS = ["wait", "none", "evidence", "retry"] as const;

export interface RunOutcome {
  verdict?: (typeof VERDICTS)[number];
  validity: (typeof VALIDITIES)[number];
  next: (typeof NEXT_ACTIONS)[number];
}

export type RunStatus = keyof typeof OUTCOMES;
export const RUN_STATUSES = Object.keys(OUTCOMES) as RunStatus[];

export function getRunOutcome(status: RunStatus, flaky = false): RunOutcome {
  const outcome = OUTCOMES[status];
  return status === "passing" && flaky ? { ...outcome, next: "evidence" } : outcome;
}

export function isTerminalStatus(status: RunStatus): boolean {
  return OUTCOMES[status].next !== "wait";
}

/** The run status and diagnosis category of each failure cause. */
const CAUSES = {
  expectationFalse: { status: "failed", category: "product" },
  targetUnusable: { status: "failed", category: "target" },
  nothingProven: { status: "unverified", category: "authoring" },
  outOfTime: { status: "unverified", category: "timeout" },
  pageIncomplete: { status: "unverified", category: "network" },
  environmentUnfit: { status: "invalid", category: "environment" },
  leftAllowlist: { status: "invalid", category: "network" },
  noCapacity: { status: "invalid", category: "capacity" },
  infrastructure: { status: "invalid", category: "infrastructure" },
} as const satisfies Record<string, { status: RunStatus; category: string }>;

export type FailureCause = keyof typeof CAUSES;
export type DiagnosisCategory = (typeof CAUSES)[FailureCause]["category"];
export const FAILURE_CAUSES = Object.keys(CAUSES) as FailureCause[];
export const DIAGNOSIS_CATEGORIES = [
  ...new Set(Object.values(CAUSES).map((cause) => cause.category)),
];

export interface FailureExplanation<TextType extends string = string> {
  summary: TextType;
  suggestedAction: TextType;
  /** For a failed assertion: the expected and the actual value. */
  expected?: TextType;
  actual?: TextType;
}

/** Why a step or a run did not pass. */
export interface RunFailure<TextType extends string = string> extends FailureExplanation<TextType> {
  cause: FailureCause;
}

export interface Diagnosis<TextType extends string = string> extends FailureExplanation<TextType> {
  category: DiagnosisCategory;
}

/** Returns the texts of `explanation`, each passed through `redact`. */
export function redactExplanation<TextType extends string>(
  { summary, suggestedAction, expected, actual }: FailureExplanation,
  redact: (text: string) => TextType,
): FailureExplanation<TextType> {
  return {
    summary: redact(summary),
    suggestedAction: redact(suggestedAction),
    ...(expected !== undefined && { expected: redact(expected) }),
    ...(actual !== undefined && { actual: redact(actual) }),
  };
}

export function getFinalStatus(failure: RunFailure | undefined): RunStatus {
  return failure ? CAUSES[failure.cause].status : "passing";
}

export function toDiagnosis<TextType extends string>(
  failure: RunFailure<TextType>,
): Diagnosis<TextType> {
  const { cause, ...explanation } = failure;
  return { category: CAUSES[cause].category, ...explanation };
}
