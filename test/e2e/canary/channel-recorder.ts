import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { WebSocket, WebSocketServer } from "ws";
import {
  generatePrivateKey,
  issueCaCertificate,
  issueServerCertificate,
} from "../../../src/coordinator/tls/certificates.ts";
import { createTempDirectory } from "../../support/temp-directory.ts";

/**
 * Starts a TLS-terminating proxy between a runner and the coordinator at `tlsUrl`. It records every
 * WebSocket frame in `frames`.
 */
export async function startChannelRecorder({ tlsUrl, caFile }) {
  const caKey = generatePrivateKey();
  const proxyCaFile = join(createTempDirectory(), "tap.pem");
  writeFileSync(proxyCaFile, await issueCaCertificate(caKey));
  const server = createServer(await issueServerCertificate(caKey, ["127.0.0.1"]));
  const frames = [];
  new WebSocketServer({ server }).on("connection", (runnerSocket, { url }) => {
    const coordinatorSocket = new WebSocket(tlsUrl + url, { ca: readFileSync(caFile) });
    for (const [source, destination] of [
      [runnerSocket, coordinatorSocket],
      [coordinatorSocket, runnerSocket],
    ]) {
      source.on("message", (frame, isBinary) => {
        frames.push(frame);
        destination.send(frame, { binary: isBinary });
      });
      source.on("close", () => destination.close()).on("error", () => destination.close());
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `https://127.0.0.1:${server.address().port}`;
  return {
    frames,
    agentArgs: ["--coordinator", url, "--coordinator-ca", proxyCaFile],
    close: () => server.close(),
  };
}
