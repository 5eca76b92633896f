import assert from "node:assert/strict";
import { test } from "node:test";
import { CorporateProxy, readProxyVariable } from "../../src/net/corporate-proxy.ts";
import { parseEndpoint } from "../../src/protocol/host-patterns.ts";

const BASE_URL = "https://shop.test";

test("readProxyVariable prefers the lower-case variable unless it is empty", () => {
  assert.equal(readProxyVariable({ https_proxy: "a", HTTPS_PROXY: "b" }, "HTTPS_PROXY"), "a");
  assert.equal(readProxyVariable({ https_proxy: "", HTTPS_PROXY: "b" }, "HTTPS_PROXY"), "b");
  assert.equal(readProxyVariable({ HTTP_PROXY: "a" }, "HTTPS_PROXY"), undefined);
});

test("getProxyUrl selects HTTP_PROXY or HTTPS_PROXY by the endpoint's protocol", () => {
  const proxy = new CorporateProxy({ HTTP_PROXY: "a.test:1", HTTPS_PROXY: "https://b.test:2" });
  const getProxyOrigin = (url) => proxy.getProxyUrl(parseEndpoint(url), []).origin;
  assert.equal(getProxyOrigin("http://shop.test"), "http://a.test:1");
  assert.equal(getProxyOrigin("https://shop.test"), "https://b.test:2");
  assert.equal(getProxyOrigin("wss://shop.test"), "https://b.test:2");
});

test("CorporateProxy parses NO_PROXY entries as domains, ports, ranges or a wildcard", () => {
  const isProxied = (NO_PROXY, url, address = "192.0.2.1") =>
    Boolean(
      new CorporateProxy({ https_proxy: "p.test:1", NO_PROXY }).getProxyUrl(parseEndpoint(url), [
        address,
      ]),
    );
  const noProxy = "a.test, .b.test,*.c.test d.test:444,10.0.0.0/8,,<local>";
  for (const host of ["a.test", "x.a.test", "b.test", "x.c.test", "d.test:444"]) {
    assert.equal(isProxied(noProxy, `https://${host}`), false, host);
  }
  for (const host of ["xa.test", "d.test"])
    assert.equal(isProxied(noProxy, `https://${host}`), true);
  assert.equal(isProxied(noProxy, BASE_URL, "10.1.2.3"), false);
  assert.equal(isProxied(noProxy, "https://10.1.2.3"), false);
  assert.equal(isProxied("", BASE_URL, "127.0.0.1"), false);
  assert.equal(isProxied("*", BASE_URL), false);
  assert.throws(() => new CorporateProxy({ HTTP_PROXY: "socks5://u:pw@p.test" }), {
    message: "HTTP_PROXY must be an http:// or https:// URL.",
  });
});
