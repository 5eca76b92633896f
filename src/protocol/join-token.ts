import * as z from "zod";

const JOIN_TOKEN_PREFIX = "hushrun_join_";

const joinTokenSchema = z.object({
  /** The coordinator's TLS address. */
  url: z.url(),
  /** The CA to trust, as PEM. The default is the runner's own trust store. */
  ca: z.string().optional(),
  secret: z.string(),
});
export type JoinToken = z.infer<typeof joinTokenSchema>;

export function encodeJoinToken(token: JoinToken): string {
  return JOIN_TOKEN_PREFIX + Buffer.from(JSON.stringify(token)).toString("base64url");
}

export function decodeJoinToken(input: string): JoinToken {
  try {
    const encoded = input.trim().slice(JOIN_TOKEN_PREFIX.length);
    return joinTokenSchema.parse(JSON.parse(Buffer.from(encoded, "base64url").toString()));
  } catch {
    throw new Error(
      `The join token is truncated or malformed. A valid token starts with ${JOIN_TOKEN_PREFIX}.`,
    );
  }
}
