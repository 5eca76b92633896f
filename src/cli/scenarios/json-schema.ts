import * as z from "zod";
import { scenarioSchema } from "../../protocol/scenario.ts";

/** Free text also accepts numbers and booleans, because editors parse `value: 0123` as a number. */
export function createScenarioJsonSchema(): object {
  return z.toJSONSchema(scenarioSchema, {
    target: "draft-7",
    override: ({ jsonSchema }) => {
      const isFreeText = jsonSchema.type === "string" && jsonSchema.maxLength !== undefined;
      if (isFreeText) Object.assign(jsonSchema, { type: ["string", "number", "boolean"] });
    },
  });
}
