import type { FastifyReply } from "fastify";
import { throwNotFoundError } from "../api-errors.ts";
import { getRequestOrigin } from "../http/request-context.ts";
import type { RouteHandlers } from "../http/route-table.ts";
import type { Vault } from "../keys/vault.ts";
import type { Database, MediaRow } from "../store/schema.ts";
import { getMediaKey, type MediaStore } from "./media-store.ts";
import { createSignedUrl, formatMediaId, STORAGE_PATH, verifySignedUrl } from "./signed-urls.ts";

const STORAGE_URL_TTL_MS = 5 * 60_000;

const throwMediaNotFound = (): never =>
  throwNotFoundError("screenshot or video; it may have been deleted");

async function getMediaRow(db: Database, runId: string, hash: string): Promise<MediaRow> {
  const row = await db
    .selectFrom("media")
    .selectAll()
    .where("runId", "=", runId)
    .where("hash", "=", hash)
    .executeTakeFirst();
  return row ?? throwMediaNotFound();
}

/** Sends the range `bytes=FROM-[TO]` for video seeking, or all of `bytes` for any other `range`. */
function sendByteRange(reply: FastifyReply, bytes: Uint8Array, range = ""): FastifyReply {
  const [, firstByte, lastByte] = /^bytes=(\d+)-(\d+)?$/.exec(range) ?? [];
  const start = Number(firstByte);
  const end = Math.min(Number(lastByte ?? bytes.length), bytes.length - 1);
  reply.header("accept-ranges", "bytes");
  if (!(start <= end)) return reply.send(bytes);
  reply.code(206).header("content-range", `bytes ${start}-${end}/${bytes.length}`);
  return reply.send(bytes.subarray(start, end + 1));
}

interface MediaRouteDependencies {
  db: Database;
  vault: Vault;
  media: MediaStore;
  publicUrl: string | undefined;
}

export function createMediaRouteHandlers({
  db,
  vault,
  media,
  publicUrl,
}: MediaRouteDependencies): RouteHandlers<"getMedia" | "downloadMedia"> {
  return {
    async getMedia(request, reply) {
      const { runId, hash, kind } = verifySignedUrl(vault, request.url);
      await getMediaRow(db, runId, hash);
      const key = getMediaKey(runId, hash);
      if (media.createTemporaryUrl) return reply.redirect(await media.createTemporaryUrl(key));
      if (!(await media.get(key))) throwMediaNotFound();
      const urlSigner = { vault, origin: getRequestOrigin(request, publicUrl) };
      const path = `${STORAGE_PATH}/${formatMediaId(runId, hash)}`;
      return reply.redirect(
        createSignedUrl(urlSigner, path, kind, Date.now() + STORAGE_URL_TTL_MS),
      );
    },

    async downloadMedia(request, reply) {
      const { runId, hash } = verifySignedUrl(vault, request.url);
      const { contentType } = await getMediaRow(db, runId, hash);
      const bytes = (await media.get(getMediaKey(runId, hash))) ?? throwMediaNotFound();
      reply.type(contentType).header("cache-control", "private, max-age=300");
      return sendByteRange(reply, bytes, request.headers.range);
    },
  };
}
