import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { INLINE_BOUNDARY } from "../../src/protocol/name-matching.ts";
import { isCredentialName } from "../../src/secrets/credential-names.ts";
import { findSecretExtractions } from "../../src/secrets/extracted-secrets.ts";
import { registerHeaderCredentials } from "../../src/secrets/http-credentials.ts";
import { addLiteralCredentials } from "../../src/secrets/literal-credentials.ts";
import { Redactor } from "../../src/secrets/redactor.ts";
import { HIDDEN_PLACEHOLDER, Secret } from "../../src/secrets/secret.ts";

const PLACEHOLDER = "<<env.X>>";
const TOKEN = "a8Kq2vXz9w";

test("isCredentialName accepts keys, tokens, secrets and passwords in any naming style", () => {
  const credentials = `API_KEY apiKey APIKEY key stripe.api-key SECRET_KEY_BASE TOKEN_2 accessToken
    clientsecret DB_PASS PASSWORD adminPassword PASSPHRASE`;
  const nonCredentials =
    "MONKEY KEYBOARD_LAYOUT PASSENGER TOKEN_URL TOKEN_TTL token_type REGION USERNAME";
  for (const name of credentials.split(/\s+/)) assert.ok(isCredentialName(name), name);
  for (const name of nonCredentials.split(" ")) assert.ok(!isCredentialName(name), name);
});

test("redact replaces a credential that its syntax identifies, and is idempotent", () => {
  const templates = [
    ..."token access_token id_token code key sig session api_key X-Amz-Signature oobCode user[password]"
      .split(" ")
      .map((name) => `https://app.test/cb?a=1&${name}=$&b=2`),
    "https://app.test/#access_token=$",
    "Opened https://app.test/?code=$.",
    "/login?next=/cb?code=$",
    "/login?next=%2Fcb%3Ftoken%3D$%26a%3D1",
    "Cookie: theme=dark; JSESSIONID=$; a=1",
    "Authorization: Bearer $",
    "sent Basic $",
    "X-API-Key: $",
    "Your API key: $.",
    "{ access_token: '$' }",
    '{"user":"ann","access_token":"$"}',
    "http://ann@example.test:$@app.test/users/@me",
  ];
  for (const template of templates) {
    const expected = template.replace("$", HIDDEN_PLACEHOLDER);
    assert.equal(new Redactor().redact(template.replace("$", TOKEN)), expected);
    assert.equal(new Redactor().redact(expected), expected);
  }
  const jwt = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl";
  assert.equal(new Redactor().redact(`Got ${jwt}.`), `Got ${HIDDEN_PLACEHOLDER}.`);
  assert.equal(
    new Redactor().redact("http://qa:p#1@app.test/"),
    `http://qa:${HIDDEN_PLACEHOLDER}@app.test/`,
  );
});

test("redact preserves short values, other parameters, placeholders and prose", () => {
  const texts = [
    "/search?code=US&key=1234567",
    "/orders?zip_code=12345-6789&error_code=access_denied&token_type=something1&state=a8Kq2vXz9w",
    "/echo?key=<<api.KEY>>&token={{var.TOKEN}}",
    "http://qa:<<var.WORD>>@app.test/",
    "Basic information, Basic 12.99/month and Bearer authentication",
    "sent Bearer undefined",
    "Basic JavaScript, Basic plan-2024. Basic authorization. Basic information",
    "Last token: 2030-01-31, Token count: 123456789, Key: PROJ-1234, Session: Q3-planning",
    "Change password: https://app.test/account1",
    '{"password":"required","key":"user_settings_2"}',
    '["http://app.test:3000","ann@example.test"] http://app.test:3000/@ann',
    "exit code=0x80070005",
  ];
  for (const text of texts) assert.equal(new Redactor().redact(text), text);
});

test("redact finds a credential across inline elements, at its offsets in the page text", () => {
  const joinInline = (...parts) => parts.join(INLINE_BOUNDARY);
  assert.equal(
    new Redactor().redact(joinInline("a", "?token=", "a8Kq", "2vXz9w", " b")),
    joinInline("a", "?token=", HIDDEN_PLACEHOLDER, " b"),
  );
  assert.equal(
    new Redactor().redact(joinInline("eyJhbGciOiJIUzI1NiJ9", ".", "eyJzdWIiOiIxIn0", ".", "c2ln")),
    HIDDEN_PLACEHOLDER,
  );
});

test("redactChunks does not extend a parameter value into the next chunk", () => {
  const chunks = ["GET /search?code=US", "Loaded", `GET /cb?code=${TOKEN}`];
  assert.deepEqual(
    new Redactor().redactChunks(chunks),
    chunks.with(2, `GET /cb?code=${HIDDEN_PLACEHOLDER}`),
  );
});

test("redact replaces a registered credential in any context, and redactStoredSecrets does not", () => {
  const redactor = new Redactor();
  redactor.registerCredentials(`/cb?code=${TOKEN}&key=settings`);
  registerHeaderCredentials(redactor, [
    ["Set-Cookie", "sid=sessionvalue; Path=/\nshop=f3a9c2e17b; HttpOnly\ntheme=midnight; HttpOnly"],
    ["X-Api-Key", "k9f2m4x7q1"],
    ["X-Request-Id", "r1e2q3u4e5"],
  ]);
  const text = `${TOKEN} sessionvalue f3a9c2e17b k9f2m4x7q1 settings midnight r1e2q3u4e5`;
  assert.equal(
    redactor.redact(text),
    `${`${HIDDEN_PLACEHOLDER} `.repeat(4)}settings midnight r1e2q3u4e5`,
  );
  assert.equal(redactor.redactStoredSecrets(text), text);
});

test("addIssuedCredential retains the latest credentials and evicts the oldest", () => {
  const redactor = new Redactor();
  const tokens = Array.from({ length: 5_000 }, () => crypto.randomUUID().repeat(2));
  for (const token of tokens) redactor.addIssuedCredential(token);
  for (const token of [tokens.at(-1), tokens.at(-1_500)])
    assert.equal(redactor.redact(token), HIDDEN_PLACEHOLDER);
  assert.equal(redactor.redact(tokens[0]), tokens[0]);
});

test("redact replaces the string members of a JSON secret and the password of a URL secret", () => {
  const json = JSON.stringify({
    db: { url: "mysql://app:p%40ss@db/x" },
    password: "pw",
    land: "US",
  });
  const redactor = new Redactor([new Secret(PLACEHOLDER, json)]);
  assert.equal(
    redactor.redact("pw p@ss p%40ss US"),
    `${PLACEHOLDER} ${PLACEHOLDER} ${PLACEHOLDER} US`,
  );
});

test("addTypedSecret redacts every prefix in a context where a longer prefix has appeared", () => {
  const unit = fc.constantFrom(..."abcXYZ019!@&é ");
  fc.assert(
    fc.property(fc.string({ unit, minLength: 4, maxLength: 24 }), (tail) => {
      const secret = new Secret(PLACEHOLDER, `w${tail}z`);
      const redactor = new Redactor([secret]);
      redactor.addTypedSecret(secret, "");
      const urls = [...secret.reveal()].map(
        (_, index) => `/check?v=${encodeURIComponent(secret.reveal().slice(0, index + 1))}`,
      );
      for (const url of urls) redactor.registerCredentials(url);
      for (const url of urls)
        assert.match(redactor.redact(url), /^\/check\?v=(<<env\.X>>)+(%20)*$/);
      assert.equal(redactor.redact("/list?sort=w"), "/list?sort=w");
    }),
    { seed: 13, numRuns: 100 },
  );
});

test("addTypedSecret redacts a prefix with inserted whitespace or group separators", () => {
  const redactor = new Redactor();
  redactor.addTypedSecret(new Secret(PLACEHOLDER, "4539871629538746"), "");
  assert.equal(
    redactor.redact(" $  4 \n$   4539 87\n?v=4539%208&n=4"),
    ` $  ${PLACEHOLDER} \n$   ${PLACEHOLDER}\n?v=${PLACEHOLDER}&n=4`,
  );
});

test("addTypedSecret preserves a prefix that was in the page before typing, except in an echo", () => {
  const redactor = new Redactor();
  redactor.addTypedSecret(new Secret(PLACEHOLDER, "Password123!"), "Email\nPassword\nSign in");
  assert.equal(
    redactor.redact("Password\ngot Password\ngot Password1"),
    `Password\ngot ${PLACEHOLDER}\ngot ${PLACEHOLDER}`,
  );
});

test("addLiteralCredentials redacts a password of any length, but not a capitalized label", () => {
  const redactor = new Redactor();
  addLiteralCredentials(redactor, [
    { action: "fill", target: "Password", value: "password" },
    { action: "login", password: "z" },
    { action: "fill", target: "Password hint", value: "pet" },
    { action: "navigate", value: "http://qa:a%20b@app.test/" },
  ]);
  assert.equal(
    redactor.redact("Password: password, PASSWORD, z, a b, pet"),
    `Password: ${HIDDEN_PLACEHOLDER}, ${HIDDEN_PLACEHOLDER}, ${HIDDEN_PLACEHOLDER}, ${HIDDEN_PLACEHOLDER}, pet`,
  );
});

test("findSecretExtractions selects steps by flag, variable name or Authorization header", () => {
  const createExtractStep = (as, secret) => ({ action: "extract", target: "Value", as, secret });
  const request = { action: "request", url: "/", headers: { Authorization: "Bearer <<var.B>>" } };
  const steps = [
    createExtractStep("A", true),
    createExtractStep("B"),
    createExtractStep("apiKey"),
    createExtractStep("ORDER"),
    createExtractStep("ISSUE_KEY", false),
  ];
  assert.deepEqual(
    findSecretExtractions([...steps, request]).map(({ as }) => as),
    ["A", "B", "apiKey"],
  );
});
