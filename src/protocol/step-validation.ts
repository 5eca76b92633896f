import {
  type AssertionKind,
  ELEMENT_ASSERTION_KINDS,
  getAssertionKinds,
  normalizeExpectation,
} from "./expectation.ts";
import type { InputPath, ValidationIssue } from "./input-validation.ts";
import { getPlaceholderReferences, type PlaceholderReference } from "./placeholder-references.ts";
import { formatPlaceholder } from "./placeholders.ts";
import type { Step, StepAction } from "./step.ts";
import { isTextInputStep } from "./step.ts";

const VALUE_ACTIONS = new Set<StepAction>(["navigate", "fill", "select", "type", "press"]);
const RESPONSE_ASSERTION_KINDS = new Set<AssertionKind>(["status", "json"]);

function* validateValue(step: Step): Iterable<ValidationIssue> {
  const value = "value" in step ? step.value : undefined;
  const spec = "valueSpec" in step ? step.valueSpec : undefined;
  if (VALUE_ACTIONS.has(step.action) && (value === undefined) === (spec === undefined)) {
    yield { path: ["value"], message: `${step.action} needs exactly one of value and valueSpec` };
  } else if (value === "" && step.action !== "fill") {
    yield { path: ["value"], message: "must not be empty" };
  }
}

function* validateFiles(step: Step): Iterable<ValidationIssue> {
  if (step.action !== "upload") return;
  for (const [index, file] of step.files.entries()) {
    const sources = [file.content, file.contentBase64, file.path].filter(
      (source) => source !== undefined,
    );
    if (sources.length !== 1) {
      const message = "needs exactly one of content, contentBase64 and path";
      yield { path: ["files", index], message };
    } else if (file.name === undefined && file.path === undefined) {
      yield { path: ["files", index, "name"], message: "is required" };
    }
  }
}

function* validateExpectations(step: Step): Iterable<ValidationIssue> {
  if ((step.action === "assert" || step.action === "wait") && step.expect === undefined) {
    yield { path: ["expect"], message: `is required when action is ${step.action}` };
  }
  const inheritsTarget = "target" in step && step.target;
  for (const [index, assertion] of normalizeExpectation(step.expect).entries()) {
    const expectationPath: InputPath = Array.isArray(step.expect) ? ["expect", index] : ["expect"];
    for (const kind of getAssertionKinds(assertion)) {
      const path = [...expectationPath, kind];
      if (ELEMENT_ASSERTION_KINDS.has(kind) && !assertion.target && !inheritsTarget) {
        yield { path, message: "needs a target: name the element to check" };
      }
      if (RESPONSE_ASSERTION_KINDS.has(kind) && step.action !== "request") {
        yield {
          path,
          message: "is valid only in a request step; on a page, use request: {url, status}",
        };
      }
    }
  }
}

function getReferenceError(
  step: Step,
  { scope, name, path }: PlaceholderReference,
): string | undefined {
  if (scope === "run" && name !== "id") return "is not known; did you mean <<run.id>>?";
  if (scope === "api" && step.action !== "request") return "works only in a request step";
  if (scope !== "env") return undefined;
  const [key] = path;
  const entersField = isTextInputStep(step) || step.action === "goal";
  if (entersField && (key === "value" || key === "valueSpec")) return undefined;
  if (key === "username" || key === "password" || key === "totp") return undefined;
  if (key === "expect" && !path.includes("target") && !path.includes("matches")) return undefined;
  return "is a secret, so it can only be entered into a field (fill, type, login) or expected; for a plain value use <<var.NAME>>";
}

function* validatePlaceholders(step: Step): Iterable<ValidationIssue> {
  for (const reference of getPlaceholderReferences(step)) {
    const reason = getReferenceError(step, reference);
    if (reason)
      yield { path: reference.path, message: `${formatPlaceholder(reference)} ${reason}` };
  }
}

/** Returns the cross-field issues of a step that already matches `stepSchema`. */
export function validateStep(step: Step): ValidationIssue[] {
  return [validateValue, validateFiles, validateExpectations, validatePlaceholders].flatMap(
    (validate) => [...validate(step)],
  );
}
