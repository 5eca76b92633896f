import { createHash, randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { findFreePort } from "../../support/storage-servers.ts";
import { createTempDirectory } from "../../support/temp-directory.ts";
import { requireProgram, startServerProcess } from "./server-process.ts";

const CONFIG = `
storage: ./storage
auth: { htpasswd: { file: ./htpasswd } }
web: { gravatar: false, rateLimit: { max: 1000000 } }
userRateLimit: { max: 1000000 }
packages: { "**": { access: $all, publish: $authenticated } }
log: { type: stdout, level: error }
`;

async function putJson(url, body, headers) {
  const response = await fetch(url, {
    method: "PUT",
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify(body),
  });
  if (!response.ok)
    throw new Error(`PUT ${url} returned ${response.status}: ${await response.text()}`);
  return response.json();
}

function publishPackage(url, token) {
  const [name, version] = ["hello-qa", "1.0.0"];
  const fileName = `${name}-${version}.tgz`;
  const tarball = gzipSync(Buffer.alloc(1024));
  const shasum = createHash("sha1").update(tarball).digest("hex");
  const dist = { shasum, tarball: `${url}${name}/-/${fileName}` };
  const manifest = {
    name,
    "dist-tags": { latest: version },
    versions: { [version]: { name, version, description: "Says hello", dist } },
    _attachments: { [fileName]: { data: tarball.toString("base64"), length: tarball.length } },
  };
  return putJson(url + name, manifest, { authorization: `Bearer ${token}` });
}

export async function startVerdaccio() {
  const verdaccioPath = requireProgram(
    "verdaccio",
    "npm install -g verdaccio@6 (on Node 22 or later)",
  );
  const configPath = join(createTempDirectory(), "config.yaml");
  writeFileSync(configPath, CONFIG);
  const url = `http://127.0.0.1:${await findFreePort()}/`;
  const server = await startServerProcess(url, verdaccioPath, [
    "-c",
    configPath,
    "-l",
    new URL(url).host,
  ]);
  const password = randomUUID();
  const { token } = await putJson(`${url}-/user/org.couchdb.user:qa`, { name: "qa", password });
  await publishPackage(url, token);
  return { url, secrets: { VERDACCIO_PASSWORD: password }, ...server };
}
