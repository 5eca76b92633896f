import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { get as getPlain } from "node:http";
import { get } from "node:https";
import { join } from "node:path";
import { test } from "node:test";
import { coordinatorSettings } from "../../src/coordinator/settings.ts";
import {
  generatePrivateKey,
  issueCaCertificate,
  issueServerCertificate,
} from "../../src/coordinator/tls/certificates.ts";
import { decodeJoinToken } from "../../src/protocol/join-token.ts";
import { SimulatedRunner } from "../support/simulated-runner.ts";
import { findFreePort } from "../support/storage-servers.ts";
import { createTempDirectory } from "../support/temp-directory.ts";
import { startValidatingCoordinator } from "./harness.ts";

/** Returns the serial number of the certificate at `tlsUrl`. Rejects if `ca` does not verify it. */
async function getCertificateSerial({ tlsUrl }, ca, servername = undefined) {
  const [response] = await once(
    get(`${tlsUrl}/healthz`, { ca, servername, agent: false }),
    "response",
  );
  const { serialNumber } = response.socket.getPeerCertificate();
  response.resume();
  return serialNumber;
}

test("the generated certificate is valid only for its host names and its own CA", async (t) => {
  const coordinator = await startValidatingCoordinator({ tlsName: ["qa.lab.test"] }, t);
  const ca = readFileSync(coordinator.caFile);
  for (const name of [undefined, "localhost", "qa.lab.test"])
    assert.ok(await getCertificateSerial(coordinator, ca, name));
  await assert.rejects(getCertificateSerial(coordinator, ca, "other.test"), {
    code: "ERR_TLS_CERT_ALTNAME_INVALID",
  });
  await assert.rejects(
    getCertificateSerial(coordinator, await issueCaCertificate(generatePrivateKey())),
    /unable to verify/,
  );
});

test("client.json exists before /readyz responds", async (t) => {
  const [dataDirectory, port] = [createTempDirectory(), await findFreePort()];
  const startup = startValidatingCoordinator({ data: dataDirectory, port }, t);
  const probeReadiness = () =>
    once(getPlain(`http://127.0.0.1:${port}/readyz`, { agent: false }), "response").then(
      ([response]) => response.resume(),
      () => false,
    );
  // Poll without a delay, to get the earliest possible response.
  while (!(await Promise.race([probeReadiness(), startup])));
  const hasClientFile = existsSync(join(dataDirectory, "client.json"));
  await startup;
  assert.ok(hasClientFile);
});

test("publicUrl is encoded in join tokens and must be an https origin", async (t) => {
  const publicUrl = "https://qa.example.test:8443";
  const coordinator = await startValidatingCoordinator({ publicUrl }, t);
  assert.equal(
    decodeJoinToken((await coordinator.call("runner.createToken")).token).url,
    publicUrl,
  );
  for (const invalidUrl of ["qa.example.test", "http://qa.example.test", `${publicUrl}/path`]) {
    assert.throws(() => coordinatorSettings.publicUrl.parse(invalidUrl), /https:\/\/ URL/);
  }
});

test("renewCertificate renews an expiring CA and sends it to a runner that trusts the old CA", async (t) => {
  const coordinator = await startValidatingCoordinator({}, t);
  const runner = await SimulatedRunner.enroll(coordinator);
  const expiringCa = await issueCaCertificate(
    readFileSync(join(coordinator.settings.data, "ca.key"), "utf8"),
    30,
  );
  writeFileSync(coordinator.caFile, expiringCa);
  const oldSerial = await getCertificateSerial(coordinator, expiringCa);
  await coordinator.renewCertificate();
  const renewedCa = readFileSync(coordinator.caFile, "utf8");
  assert.notEqual(renewedCa, expiringCa);
  assert.notEqual(await getCertificateSerial(coordinator, renewedCa), oldSerial);
  await runner.disconnect();
  runner.token.ca = expiringCa;
  assert.equal((await runner.connect({ joinSecret: undefined })).ca, renewedCa);
});

test("tlsCert serves the API and the runner channel, and renewCertificate reloads it", async (t) => {
  const directory = createTempDirectory();
  const [tlsCert, tlsKey, tlsCa] = ["cert", "key", "ca"].map((name) =>
    join(directory, `${name}.pem`),
  );
  const caKey = generatePrivateKey();
  const ca = await issueCaCertificate(caKey);
  writeFileSync(tlsCa, ca);
  const installCertificate = async () => {
    const { key, cert } = await issueServerCertificate(caKey, ["127.0.0.1"]);
    writeFileSync(tlsKey, key);
    writeFileSync(tlsCert, cert);
  };
  await installCertificate();
  const coordinator = await startValidatingCoordinator({ tlsCert, tlsKey, tlsCa }, t);
  assert.equal(coordinator.caFile, tlsCa);
  assert.ok((await SimulatedRunner.enroll(coordinator)).runnerId);
  const firstSerial = await getCertificateSerial(coordinator, ca);

  writeFileSync(tlsKey, generatePrivateKey());
  await assert.rejects(coordinator.renewCertificate(), /cannot be used with the key/);
  assert.equal(await getCertificateSerial(coordinator, ca), firstSerial);
  await installCertificate();
  await coordinator.renewCertificate();
  assert.notEqual(await getCertificateSerial(coordinator, ca), firstSerial);
  await assert.rejects(coordinator.restart({ tlsKey: undefined }), /given together/);
});

test("the API key in client.json survives a restart, and is regenerated if the file is deleted", async (t) => {
  const first = await startValidatingCoordinator({}, t);
  const clientFile = join(first.settings.data, "client.json");
  const second = await first.restart();
  const { url, tlsUrl, caFile } = second;
  assert.deepEqual(JSON.parse(readFileSync(clientFile)), {
    url,
    tlsUrl,
    caFile,
    apiKey: first.apiKey,
  });
  rmSync(clientFile);
  const third = await second.restart();
  assert.notEqual(third.apiKey, first.apiKey);
  await third.call("organization.create", { name: "Still the first admin" });
});

test("startup fails on a port in use with an error that names --port", async (t) => {
  const port = Number(new URL((await startValidatingCoordinator({}, t)).url).port);
  await assert.rejects(
    startValidatingCoordinator({ port }, t),
    /in use. Choose another with --port/,
  );
});
