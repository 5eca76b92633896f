// Measures redaction throughput with 100 secrets, and the cost of constructing a `Redactor`.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { Redactor } from "../../src/secrets/redactor.ts";
import { Secret } from "../../src/secrets/secret.ts";
import { getMedian } from "./measurement-helpers.ts";

const createPseudoRandomText = (seed) => createHash("sha256").update(String(seed)).digest("base64");
const secretValues = Array.from({ length: 100 }, (_, index) =>
  createPseudoRandomText(index).slice(0, 8 + (index % 33)),
);
const secrets = secretValues.map((value, index) => new Secret(`<<env.V${index}>>`, value));

function measureMedianMs(operation, iterationCount) {
  const durations = Array.from({ length: iterationCount }, () => {
    const startedAt = performance.now();
    operation();
    return performance.now() - startedAt;
  });
  return getMedian(durations);
}

const createLogLine = (index) =>
  `{"level":30,"time":${1.7e12 + index},"msg":"GET /api/orders/${index}?q=${index % 10 ? "mug" : "blue%20mug"}` +
  ` answered 200 in ${index % 90} ms","token":"${index % 100 ? createPseudoRandomText(-index) : secretValues[index % 97]}"}\n`;
const samples = {
  "prose and code": readFileSync("node_modules/@types/node/fs.d.ts", "utf8"),
  "logs, an escape in 1 line of 10 and a secret in 1 of 100": Array.from(
    { length: 8000 },
    (_, index) => createLogLine(index),
  ).join(""),
  "JSON inside JSON, an escape every 8 characters": JSON.stringify(createLogLine(1).repeat(100)),
  "only secrets": secretValues.join(" "),
};

const redactor = new Redactor(secrets);
for (const [name, sample] of Object.entries(samples)) {
  const rates = [0.1, 10].map((megabytes) => {
    const byteCount = megabytes * 1e6;
    const text = Buffer.from(sample.repeat(Math.ceil(byteCount / sample.length))).toString(
      "utf8",
      0,
      byteCount,
    );
    const ms = measureMedianMs(() => redactor.redact(text), megabytes < 10 ? 21 : 3);
    return `${Math.round((megabytes * 1000) / ms)} MB/s at ${megabytes} MB`;
  });
  console.log(`${name}: ${rates.join(", ")}`);
}
const shortSecretRedactor = new Redactor([
  ...secrets.slice(2),
  new Secret("A", "qa"),
  new Secret("B", "4711"),
]);
const prose = samples["prose and code"];
const shortSecretMs = measureMedianMs(() => shortSecretRedactor.redact(prose), 21);
console.log(
  `prose and code, two short secrets: ${Math.round(prose.length / 1000 / shortSecretMs)} MB/s`,
);
// The redactor builds its lookup tables lazily, on the first `redact` call.
for (const secretCount of [3, 100]) {
  const ms = measureMedianMs(() => new Redactor(secrets.slice(0, secretCount)).redact("…"), 21);
  console.log(`construction with ${secretCount} secrets: ${ms.toFixed(2)} ms`);
}

// The workload of a typical run: construct a redactor, then redact a few hundred short texts.
const shortTexts = Array.from({ length: 300 }, (_, index) =>
  [
    `Clicked "Add to cart" in row ${index}.`,
    `http://127.0.0.1:3000/api/orders/${index}?q=blue%20mug`,
    `The page shows "Signed in as ${index % 30 === 2 ? secretValues[1] : "qa@example.test"}"`,
    index % 40 === 3 ? "Loading…" : "GET",
  ].at(index % 4),
);
for (const secretCount of [2, 100]) {
  const ms = measureMedianMs(() => {
    const runRedactor = new Redactor(secrets.slice(0, secretCount));
    for (const text of shortTexts) runRedactor.redact(text);
  }, 21);
  console.log(
    `construction with ${secretCount} secrets, then 300 short texts: ${ms.toFixed(2)} ms`,
  );
}
