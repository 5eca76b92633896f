import { extname } from "node:path";
import type { FastifyReply } from "fastify";
import { getBuiltFilePath } from "../../runtime/package-metadata.ts";
import { throwNotFoundError } from "../api-errors.ts";
import { readFileIfExists } from "../read-file-if-exists.ts";
import type { RouteHandlers } from "./route-table.ts";

const CONTENT_TYPES: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
};

// Screenshot and video URLs can redirect to S3. All other requests are same-origin.
const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "connect-src 'self'",
  "img-src 'self' data: blob: http: https:",
  "media-src 'self' blob: http: https:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join("; ");

async function sendConsoleFile(reply: FastifyReply, fileName: string): Promise<FastifyReply> {
  const contentType = /^[\w-]+\.\w+$/.test(fileName) ? CONTENT_TYPES[extname(fileName)] : undefined;
  const content = contentType && (await readFileIfExists(getBuiltFilePath(`console/${fileName}`)));
  if (!content) throwNotFoundError("console file");
  return reply
    .type(contentType)
    .header("content-security-policy", CONTENT_SECURITY_POLICY)
    .send(content);
}

export const consoleRouteHandlers: RouteHandlers<"getConsolePage" | "getConsoleAsset"> = {
  getConsolePage: (_request, reply) => sendConsoleFile(reply, "index.html"),
  getConsoleAsset: ({ params }, reply) => sendConsoleFile(reply, params.name),
};
