import { createHash } from "node:crypto";
import * as z from "zod";
import type { ControlFingerprint } from "../../injected/api.ts";
import type { Playbook } from "../../protocol/playbook.ts";
import type { MessageFormatter } from "../message-formatter.ts";

const fingerprintSchema = z.object({
  role: z.string(),
  name: z.string(),
  marks: z.array(z.string()),
  type: z.string(),
  place: z.string(),
  context: z.string(),
  neighbours: z.array(z.string()),
});

/** The playbook of earlier passing runs, and the updated one to store if this attempt passes. */
export class PlaybookStore {
  readonly previous: Playbook;
  readonly updated: Playbook = { targets: {}, goals: {} };
  readonly #formatter: MessageFormatter;
  readonly #useCounts = new Map<string, number>();

  constructor(previous: Playbook | undefined, formatter: MessageFormatter) {
    this.previous = previous ?? { targets: {}, goals: {} };
    this.#formatter = formatter;
  }

  /** Returns a key that is stable when other steps are edited. Call it once per step, in order. */
  createStepKey(action: string, target: unknown): string {
    const hash = createHash("sha256")
      .update(JSON.stringify([action, target]))
      .digest("hex")
      .slice(0, 16);
    const useCount = (this.#useCounts.get(hash) ?? 0) + 1;
    this.#useCounts.set(hash, useCount);
    return `${hash}.${useCount}`;
  }

  getFingerprint(key: string | undefined): ControlFingerprint | undefined {
    return key === undefined
      ? undefined
      : fingerprintSchema.safeParse(this.previous.targets[key]).data;
  }

  /** `fingerprint` must come from `redactFingerprint`. */
  setFingerprint(key: string, fingerprint: ControlFingerprint): void {
    this.updated.targets[key] = { ...fingerprint };
  }

  /** Copies the previous fingerprint of a step that did not run into the updated playbook. */
  retainFingerprint(key: string): void {
    const fingerprint = this.getFingerprint(key);
    if (fingerprint) this.setFingerprint(key, fingerprint);
  }

  redactFingerprint(fingerprint: ControlFingerprint): ControlFingerprint {
    const redactAndTruncate = (text: string): string => this.#formatter.redactAndTruncate(text);
    return {
      role: redactAndTruncate(fingerprint.role),
      name: redactAndTruncate(fingerprint.name),
      marks: fingerprint.marks.map(redactAndTruncate),
      type: fingerprint.type,
      place: redactAndTruncate(fingerprint.place),
      context: redactAndTruncate(fingerprint.context),
      neighbours: fingerprint.neighbours.map(redactAndTruncate),
    };
  }
}
