import * as z from "zod";

declare const redactedBrand: unique symbol;

/** Text that is safe to output. Outputs require this type, so raw text is a compile error. */
export type Redacted = string & { readonly [redactedBrand]: true };

/** Text that the sender on the channel has already redacted. */
export const redactedSchema = z.string() as unknown as z.ZodType<Redacted>;
