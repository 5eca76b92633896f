import assert from "node:assert/strict";
import { test } from "node:test";
import { isLinkLocalOrMetadata, isLoopbackHostname } from "../../src/net/ip-addresses.ts";

test("isLinkLocalOrMetadata accepts each notation of a link-local address, and the AWS IPv6 metadata address", () => {
  const hosts = `169.254.7.7 fe80::1 fe80::1%eth0 [fe80::1] [febf::1] [::ffff:a9fe:707]
    ::ffff:169.254.7.7 [64:ff9b::a9fe:707] [::ffff:0:a9fe:707] [fd00:ec2::254]`;
  for (const host of hosts.split(/\s+/)) assert.ok(isLinkLocalOrMetadata(host), host);
});

test("isLinkLocalOrMetadata rejects other addresses and DNS names", () => {
  const hosts = "10.0.0.1 169.255.0.1 [::1] [64:ff9b::a00:1] [fd00::1] hooks.example.test";
  for (const host of hosts.split(" ")) assert.ok(!isLinkLocalOrMetadata(host), host);
});

test("isLoopbackHostname accepts only localhost and loopback literals", () => {
  for (const host of ["localhost", "127.0.0.1", "127.8.9.1", "[::1]"])
    assert.ok(isLoopbackHostname(host), host);
  for (const host of ["localhost.test", "127.0.0.1.test", "10.0.0.1"])
    assert.ok(!isLoopbackHostname(host), host);
});
