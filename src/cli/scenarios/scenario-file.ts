import { basename, dirname, resolve } from "node:path";
import { expandAuthoredStep, validatedScenarioSchema } from "../../language/scenario-validation.ts";
import {
  formatValidationIssue,
  InputError,
  type InputPath,
  parseInput,
} from "../../protocol/input-validation.ts";
import type { AuthoredStep, Scenario } from "../../protocol/scenario.ts";
import type { Step } from "../../protocol/step.ts";
import { UserError } from "../../runtime/user-error.ts";
import { FileError, type SourceLocation } from "../files/file-error.ts";
import { readFileBytes } from "../files/file-io.ts";
import { readYamlFile } from "../files/yaml-file.ts";
import { isTextParsedAsMap, resolveScenarioScalar } from "./scalar-resolver.ts";

/** The unvalidated content of one scenario in a file. */
export interface RawScenario {
  file: string;
  content: unknown;
  getLocation(path: InputPath): SourceLocation;
}

export interface LoadedScenario extends Omit<RawScenario, "content"> {
  scenario: Scenario;
}

/** A file contains one scenario, a list of scenarios, or several YAML documents. */
export function readRawScenarios(file: string): RawScenario[] {
  return readYamlFile(file).flatMap((document): RawScenario[] => {
    const root = document.toValue(resolveScenarioScalar, isTextParsedAsMap);
    const createRawScenario = (content: unknown, prefix: InputPath): RawScenario => ({
      file,
      content,
      getLocation: (path) => document.getLocation([...prefix, ...path]),
    });
    if (root === null) return [];
    return Array.isArray(root)
      ? root.map((item, index) => createRawScenario(item, [index]))
      : [createRawScenario(root, [])];
  });
}

/** Runs `operation`, and converts an InputError to a FileError with the location of each issue. */
export function runWithSourceLocations<Result>(
  { getLocation }: Pick<RawScenario, "getLocation">,
  operation: () => Result,
): Result {
  try {
    return operation();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const diagnostics = error.issues.map((issue) => ({
      location: getLocation(issue.path),
      message: formatValidationIssue(issue),
    }));
    throw new FileError(
      diagnostics.sort((left, right) => left.location.line - right.location.line),
    );
  }
}

function inlineStepUploads(step: Step, directory: string, path: InputPath): Step {
  if (step.action !== "upload") return step;
  const files = step.files.map((file, index) => {
    if (file.path === undefined) return file;
    try {
      const contentBase64 = readFileBytes(resolve(directory, file.path)).toString("base64");
      return { name: file.name ?? basename(file.path), contentBase64 };
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      throw new InputError([{ path: [...path, "files", index], message: error.message }]);
    }
  });
  return { ...step, files };
}

/** Inlines the files of `upload` steps. Only a sentence that contains an upload is expanded. */
function inlineUploads(steps: AuthoredStep[], key: string, directory: string): AuthoredStep[] {
  return steps.flatMap((authoredStep, index): AuthoredStep[] => {
    const expandedSteps = expandAuthoredStep(authoredStep);
    if (!expandedSteps.some((step) => step.action === "upload")) return [authoredStep];
    return expandedSteps.map((step) => inlineStepUploads(step, directory, [key, index]));
  });
}

function assertScenarioShape(content: unknown): void {
  const throwInputError = (message: string): never => {
    throw new InputError([{ path: [], message }]);
  };
  if (typeof content !== "object" || content === null || Array.isArray(content)) {
    throwInputError('a scenario must have a "name:" and a list of "steps:"');
  } else if ("title" in content && "steps" in content && !("name" in content)) {
    throwInputError(
      'a scenario must have a "name:", not a "title:"; for a Chrome recording, use hushrun import',
    );
  }
}

/** Validates a raw scenario, and reads its upload files relative to the directory of `file`. */
export function loadScenario({ file, content, getLocation }: RawScenario): LoadedScenario {
  return runWithSourceLocations({ getLocation }, () => {
    assertScenarioShape(content);
    const { $schema: _schemaUrl, ...validated } = parseInput(validatedScenarioSchema, content);
    validated.steps = inlineUploads(validated.steps, "steps", dirname(file));
    if (validated.finally)
      validated.finally = inlineUploads(validated.finally, "finally", dirname(file));
    return { file, getLocation, scenario: validated };
  });
}
