import { randomBytes } from "node:crypto";
import { once } from "node:events";
import type { Server } from "node:https";
import type { Duplex } from "node:stream";
import { type WebSocket, WebSocketServer } from "ws";
import { LIMITS } from "../../protocol/limits.ts";
import {
  CHANNEL_PATH,
  CHANNEL_VERSION,
  runnerMessageSchema,
} from "../../protocol/runner-channel.ts";
import { ConnectionSeal } from "../../secrets/connection-seal.ts";
import { HushrunError, toError } from "../../util/errors.ts";
import {
  HandshakeError,
  type HelloMessage,
  registerRunner,
  verifyHelloSignature,
} from "./registration.ts";
import type { RunnerRegistry } from "./runner-registry.ts";
import { RunnerSession, type RunnerSessionDependencies, RunnerSocket } from "./runner-session.ts";

const HELLO_TIMEOUT_MS = 30_000;
const MAX_HELLO_BYTES = 2 * 1024 * 1024;
const MAX_MEDIA_HEADER_BYTES = 1_024;

/** Checks `version` first, because the `hello` of another version can have a different schema. */
function parseHello(data: Buffer): HelloMessage {
  const input = JSON.parse(data.toString());
  if (Number.isInteger(input.version) && input.version !== CHANNEL_VERSION) {
    const outdatedPeer = input.version < CHANNEL_VERSION ? "runner" : "coordinator";
    throw new HandshakeError(
      "version",
      `The runner uses version ${input.version} of the channel protocol and the coordinator uses version ${CHANNEL_VERSION}. Upgrade hushrun on the ${outdatedPeer}.`,
    );
  }
  const message = runnerMessageSchema.parse(input);
  if (message.type !== "hello") throw new Error("The first message was not a hello.");
  return message;
}

/** The connection closed or timed out before any data arrived, as with a `hushrun doctor` probe. */
class MissingHelloError extends HushrunError {}

async function performHandshake(
  dependencies: RunnerSessionDependencies,
  connection: RunnerSocket,
  stream: Duplex,
): Promise<[RunnerSession, HelloMessage]> {
  const { socket } = connection;
  const seal = new ConnectionSeal();
  const challenge = { nonce: randomBytes(32).toString("base64"), boxKey: seal.boxKey };
  connection.send({ type: "challenge", version: CHANNEL_VERSION, ...challenge });
  const closeController = new AbortController();
  const timer = setTimeout(() => socket.terminate(), HELLO_TIMEOUT_MS);
  socket.once("close", () => closeController.abort());
  // The socket's `maxPayload` is sized for videos, so apply a lower limit before authentication.
  let receivedBytes = 0;
  const enforceSizeLimit = (chunk: Buffer): void => {
    receivedBytes += chunk.length;
    if (receivedBytes > MAX_HELLO_BYTES) socket.terminate();
  };
  stream.on("data", enforceSizeLimit);
  const [data] = await once(socket, "message", closeController)
    .catch((error) => {
      throw receivedBytes === 0 ? new MissingHelloError() : error;
    })
    .finally(() => clearTimeout(timer));
  stream.off("data", enforceSizeLimit);
  const hello = parseHello(data);
  const publicKey = verifyHelloSignature(hello, challenge);
  seal.deriveSharedKey(hello.boxKey);
  const row = await registerRunner(dependencies.db, publicKey, hello);
  return [new RunnerSession(dependencies, connection, row, seal), hello];
}

/** Serves one connection, from the challenge until it closes. */
async function serveConnection(
  dependencies: RunnerSessionDependencies,
  registry: RunnerRegistry,
  socket: WebSocket,
  stream: Duplex,
): Promise<void> {
  const { log } = dependencies;
  const closeCodePromise = new Promise<number>((resolve) => socket.once("close", resolve));
  socket.on("error", (error) => log.debug("A runner's connection failed", { error }));
  const connection = new RunnerSocket(socket, stream);
  let session: RunnerSession | undefined;
  try {
    const [newSession, hello] = await performHandshake(dependencies, connection, stream);
    session = newSession;
    // The runner may have timed out and reconnected, in which case `hello.active` is stale.
    if (!connection.isOpen) throw new Error("The runner disconnected before the welcome message.");
    registry.addSession(session);
    await session.start(hello.active);
    log.info("A runner connected", { runner: hello.name, runnerId: session.runnerId });
  } catch (thrown) {
    // A JSON syntax error quotes the surrounding text, which can be a join secret.
    const error =
      thrown instanceof SyntaxError ? "The hello message is not JSON." : toError(thrown);
    if (thrown instanceof MissingHelloError)
      log.info("A connection closed with no hello message; it may be a hushrun doctor probe");
    else log.warn("A runner's handshake failed", { error });
    if (thrown instanceof HandshakeError) connection.sendRefusal(thrown);
    else socket.terminate();
  }
  const closeCode = await closeCodePromise;
  if (!session) return;
  log.info("A runner disconnected", { runner: session.row.name, runnerId: session.runnerId });
  await registry.removeSession(session, closeCode);
}

/** Accepts runner connections on `server` and adds their sessions to `registry`. */
export function startChannelServer(
  server: Server,
  registry: RunnerRegistry,
  dependencies: RunnerSessionDependencies,
): { close(dispatchStopped: Promise<unknown>): Promise<void> } {
  const maxPayload = LIMITS.mediaBytes + MAX_MEDIA_HEADER_BYTES;
  const webSocketServer = new WebSocketServer({ noServer: true, path: CHANNEL_PATH, maxPayload });
  const activeConnections = new Set<Promise<unknown>>();
  server.on("upgrade", (request, stream, head) =>
    webSocketServer.handleUpgrade(request, stream, head, (socket) => {
      const connectionClosed: Promise<unknown> = serveConnection(
        dependencies,
        registry,
        socket,
        stream,
      )
        .catch((error) =>
          dependencies.log.error("Cannot record a runner's disconnection", { error }),
        )
        .finally(() => activeConnections.delete(connectionClosed));
      activeConnections.add(connectionClosed);
    }),
  );
  return {
    // Admits no more runners at once, and disconnects the others when no more runs are offered.
    async close(dispatchStopped) {
      webSocketServer.close();
      await Promise.all([dispatchStopped, registry.stop()]);
      for (const socket of webSocketServer.clients) socket.terminate();
      await Promise.all(activeConnections);
    },
  };
}
