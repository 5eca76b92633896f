/*
 * The runner channel: JSON messages over one websocket, opened by the runner.
 *
 *   challenge > hello > welcome | refused
 *   offer > accept | decline;  accept > start, once the start is stored
 *   media and report, numbered by `seq` from 1 in each attempt > ack, once stored
 *   heartbeat > renewed, which extends the lease of each attempt that the heartbeat names
 *   findSecrets > secretsFound, for page text, if the job has `hasOtherSecrets`
 *
 * A message that may contain an unredacted secret is sent inside `sealed`: an offer, `findSecrets`
 * and its response, and the reports of a job that has `hasOtherSecrets`.
 *
 * After a reconnect the runner resends every unacknowledged message, including `accept`.
 * Messages of an attempt that is no longer current are answered with `abort`.
 */
import * as z from "zod";
import { labelsSchema, nameSchema } from "./field-schemas.ts";
import { LIMITS } from "./limits.ts";
import { attemptReportSchema, jobSchema, mediaTypeSchema } from "./runner-job.ts";

export const CHANNEL_PATH = "/agent";
export const CHANNEL_VERSION = 1;

export const CLOSE_CODES = { refused: 4001, replaced: 4002 } as const;

const attemptRefSchema = z.object({ runId: z.string(), attempt: z.int() });
export type AttemptRef = z.infer<typeof attemptRefSchema>;

/** A `remote` device executes one run at a time; the other kinds share the runner's slots. */
export const deviceSchema = z.object({
  name: nameSchema,
  kind: z.enum(["local", "profile", "remote"]),
  labels: labelsSchema,
  healthy: z.boolean(),
});
export type RunnerDevice = z.infer<typeof deviceSchema>;

/** The slots, devices and capabilities that a runner advertises. */
export const capacitySchema = z.object({
  slots: z.int().min(0).max(1_000),
  labels: labelsSchema,
  devices: z.array(deviceSchema).max(1_000),
  /** The Playwright device profiles that the runner's local browser can emulate. */
  profiles: z.array(nameSchema).max(1_000).optional(),
  /** `secrets` unless started with --no-secrets; `model` if a model is configured. */
  capabilities: z.array(z.string()).max(100),
  draining: z.boolean(),
  /** Whether the runner supports `sealed`, `findSecrets`, `mask` and secret `extract` steps. */
  supportsMasking: z.boolean().optional(),
});
export type RunnerCapacity = z.infer<typeof capacitySchema>;

const createMessageSchema = <const Type extends string, Shape extends z.ZodRawShape>(
  type: Type,
  shape: Shape,
): z.ZodObject<{ type: z.ZodLiteral<Type> } & Shape> =>
  z.object({ type: z.literal(type), ...shape });

/** Wraps a message encrypted for this connection, which a TLS-terminating proxy cannot read. */
const sealedMessageSchema = createMessageSchema("sealed", { sealed: z.string() });

export const runnerMessageSchema = z.discriminatedUnion("type", [
  createMessageSchema("hello", {
    version: z.int(),
    name: nameSchema,
    /** The runner's identity: an Ed25519 key. Keys and signatures are base64. */
    publicKey: z.base64(),
    /** Secrets are sealed to this key, which is generated for each connection. */
    boxKey: z.base64(),
    /** Signs the output of `encodeHelloTranscript`. */
    signature: z.base64(),
    /** Enrols an unknown `publicKey`; ignored if the key is already enrolled. */
    joinSecret: z.string().max(200).optional(),
    /** Unique to each process, to distinguish a reconnect from a restart or a copied identity. */
    instance: z.string().max(100),
    capacity: capacitySchema,
    active: z.array(attemptRefSchema),
  }),
  createMessageSchema("capacity", { capacity: capacitySchema }),
  createMessageSchema("heartbeat", { beat: z.int(), active: z.array(attemptRefSchema) }),
  createMessageSchema("accept", attemptRefSchema.shape),
  /** Returns an attempt before any step has run. It does not count towards the run's attempts. */
  createMessageSchema("decline", attemptRefSchema.shape),
  createMessageSchema("report", {
    ...attemptRefSchema.shape,
    seq: z.int(),
    report: attemptReportSchema,
  }),
  createMessageSchema("findSecrets", {
    ...attemptRefSchema.shape,
    lookupId: z.int(),
    text: z.string().max(LIMITS.lookupTextLength),
  }),
  sealedMessageSchema,
]);
export type RunnerMessage = z.infer<typeof runnerMessageSchema>;

export const refusalReasonSchema = z.enum([
  "token",
  "unknown",
  "revoked",
  "signature",
  "version",
  "copied",
]);
export type RefusalReason = z.infer<typeof refusalReasonSchema>;

export const coordinatorMessageSchema = z.discriminatedUnion("type", [
  createMessageSchema("challenge", { version: z.int(), nonce: z.base64(), boxKey: z.base64() }),
  createMessageSchema("welcome", {
    runnerId: z.string(),
    leaseMs: z.int(),
    /** The PEM CA certificates to trust, so that they can be rotated without re-enrolment. */
    ca: z.string().optional(),
  }),
  createMessageSchema("refused", { reason: refusalReasonSchema, detail: z.string() }),
  /** `device` is a registered device or a Playwright profile. The default is the local browser. */
  createMessageSchema("offer", {
    ...attemptRefSchema.shape,
    job: jobSchema,
    device: z.string().optional(),
  }),
  /** `sealed` contains the `JobSecrets`. */
  createMessageSchema("start", { ...attemptRefSchema.shape, sealed: z.base64() }),
  /** A cumulative acknowledgement of `seq` and all earlier messages of the attempt. */
  createMessageSchema("ack", { ...attemptRefSchema.shape, seq: z.int() }),
  createMessageSchema("renewed", { beat: z.int() }),
  /** The runner must stop and discard the attempt: it was canceled or superseded. */
  createMessageSchema("abort", attemptRefSchema.shape),
  createMessageSchema("drain", {}),
  /** Each span's `value` is the secret's placeholder. */
  createMessageSchema("secretsFound", {
    ...attemptRefSchema.shape,
    lookupId: z.int(),
    spans: z.array(z.object({ start: z.int(), end: z.int(), value: z.string() })),
  }),
  sealedMessageSchema,
]);
export type CoordinatorMessage = z.infer<typeof coordinatorMessageSchema>;

/**
 * The bytes that a runner signs. They bind both box keys to `nonce`, so that a man in the middle
 * cannot replace either.
 */
export function encodeHelloTranscript(
  challenge: { nonce: string; boxKey: string },
  runnerBoxKey: string,
): Uint8Array {
  return new TextEncoder().encode(
    ["hushrun hello", challenge.nonce, challenge.boxKey, runnerBoxKey].join("\n"),
  );
}

const mediaHeaderSchema = z.object({
  ...attemptRefSchema.shape,
  seq: z.int(),
  contentType: mediaTypeSchema,
});
export type MediaHeader = z.infer<typeof mediaHeaderSchema>;

const NEWLINE = 10;

/** Encodes the channel's only binary message: `header` as one line of JSON, then `bytes`. */
export function encodeMediaMessage(header: MediaHeader, bytes: Uint8Array): Uint8Array {
  const headerLine = new TextEncoder().encode(`${JSON.stringify(header)}\n`);
  const frame = new Uint8Array(headerLine.length + bytes.length);
  frame.set(headerLine);
  frame.set(bytes, headerLine.length);
  return frame;
}

export function decodeMediaMessage(frame: Uint8Array): { header: MediaHeader; bytes: Uint8Array } {
  const headerEnd = frame.indexOf(NEWLINE);
  const header = mediaHeaderSchema.parse(
    JSON.parse(new TextDecoder().decode(frame.subarray(0, headerEnd))),
  );
  return { header, bytes: frame.subarray(headerEnd + 1) };
}
