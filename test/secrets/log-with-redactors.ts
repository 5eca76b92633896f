// A child process of redactor.test.ts. It logs with two redactors, then again after removing one.
import { createLogger } from "../../src/runtime/logger.ts";
import { Redactor } from "../../src/secrets/redactor.ts";
import { createSecretMap } from "../../src/secrets/secret.ts";

const log = createLogger("test", "debug");
const addSecrets = (values) =>
  log.addRedactor(new Redactor(createSecretMap("env", values).values()));
addSecrets({ USER: "qa", ONE: "1" });
const removeKeyRedactor = addSecrets({ KEY: "qa-long-key" });
log.debug("sent qa-long-key", { error: new Error("bad QA-LONG-KEY"), attempt: 1, runId: "run-1" });
removeKeyRedactor();
log.debug("long-key");
