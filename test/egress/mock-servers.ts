import { execFileSync } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { EgressPolicy } from "../../src/egress/policy.ts";
import { createTempDirectory } from "../support/temp-directory.ts";
import { waitUntil } from "../support/wait-until.ts";

export const createEgressPolicy = (
  baseUrl,
  networkAllowlist = [],
  rules = {},
  networkIgnore = [],
) => new EgressPolicy({ baseUrl, networkAllowlist, networkIgnore }, rules);

/** Starts a loopback server that records its sockets and requests, and stops after the test `t`. */
export async function startRecordingServer(
  t,
  handler = (_, response) => response.end("ok"),
  tls = undefined,
) {
  const requests = [];
  const sockets = [];
  const handleRequest = async (request, response) => {
    const { method, url, headers } = request;
    requests.push({ method, url, headers, body: await text(request).catch(() => "") });
    handler(request, response);
  };
  const options = { maxHeaderSize: 1e6, ...tls };
  const server = tls
    ? createTlsServer(options, handleRequest)
    : createServer(options, handleRequest);
  server.on("connection", (socket) => sockets.push(socket.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  t.after(stop);
  const { port } = server.address();
  const host = `127.0.0.1:${port}`;
  return {
    server,
    port,
    host,
    url: `${tls ? "https" : "http"}://${host}`,
    requests,
    sockets,
    stop,
  };
}

/** Starts a corporate proxy that requires a password, and resolves every hostname to loopback. */
export async function startCorporateProxy(t, tls = undefined) {
  const expected = `Basic ${btoa("runner:p@ss")}`;
  const isAuthorized = (request) => request.headers["proxy-authorization"] === expected;
  const proxy = await startRecordingServer(
    t,
    (request, response) =>
      response.writeHead(isAuthorized(request) ? 200 : 407).end("by the proxy"),
    tls,
  );
  proxy.server.on("connect", (request, client) => {
    proxy.requests.push({ method: "CONNECT", url: request.url });
    if (!isAuthorized(request)) return client.end("HTTP/1.1 407 Who\r\n\r\n");
    const upstream = connect(Number(request.url.split(":")[1]), "127.0.0.1");
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    client.pipe(upstream.on("error", () => client.destroy())).pipe(client);
  });
  return { ...proxy, urlWithPassword: proxy.url.replace("//", "//runner:p%40ss@") };
}

const NEW_KEY_ARGUMENTS = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";

function createOpensslWorkspace() {
  const cwd = createTempDirectory();
  const runOpenssl = (commandLine) =>
    execFileSync("openssl", commandLine.split(" "), { cwd, stdio: "pipe" });
  return { cwd, runOpenssl, readFile: (name) => readFileSync(join(cwd, name), "utf8") };
}

export function createSelfSignedServerCertificate() {
  const { cwd, runOpenssl, readFile } = createOpensslWorkspace();
  const extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
  runOpenssl(`req -x509 ${NEW_KEY_ARGUMENTS} -subj /CN=self ${extensions} -keyout key -out cert`);
  return { file: join(cwd, "cert"), key: readFile("key"), cert: readFile("cert") };
}

/** Creates a private CA, with functions that issue server certificates. */
export function createPrivateCa() {
  const { cwd, runOpenssl, readFile } = createOpensslWorkspace();
  runOpenssl(`req -x509 ${NEW_KEY_ARGUMENTS} -subj /CN=ca -keyout ca.key -out ca.pem -days 2`);
  const issueCertificate = (names = "IP:127.0.0.1", days = 1) => {
    runOpenssl(
      `req ${NEW_KEY_ARGUMENTS} -subj /CN=app -addext subjectAltName=${names} -keyout key -out csr`,
    );
    runOpenssl(
      `x509 -req -in csr -CA ca.pem -CAkey ca.key -copy_extensions copy -days ${days} -out cert`,
    );
    return { key: readFile("key"), cert: readFile("cert") };
  };
  const issueExpiredCertificate = async () => {
    const certificate = issueCertificate(undefined, 0);
    await waitUntil(
      () => Date.now() > Date.parse(new X509Certificate(certificate.cert).validTo) + 1000,
    );
    return certificate;
  };
  return {
    file: join(cwd, "ca.pem"),
    pem: readFile("ca.pem"),
    issueCertificate,
    issueExpiredCertificate,
  };
}
