import assert from "node:assert/strict";
import { test } from "node:test";
import { containsWholeWords } from "../../../src/engine/assertions/text-match.ts";
import { matchesUrlPattern } from "../../../src/engine/assertions/url-match.ts";
import { findRenamedElement } from "../../../src/engine/targets/find-renamed-element.ts";

function assertMatchTable(predicate, matchingPairs, nonMatchingPairs) {
  assert.deepEqual(
    matchingPairs.filter((pair) => !predicate(...pair)),
    [],
  );
  assert.deepEqual(
    nonMatchingPairs.filter((pair) => predicate(...pair)),
    [],
  );
}

test("containsWholeWords matches whole words and ignores case, whitespace and quote style", () => {
  assertMatchTable(
    containsWholeWords,
    [
      ["Cart: 1 item.", "1 ITEM"],
      ["1\n\titem", "1 item"],
      ["It costs $5.", "$5"],
      ["$ 5 .99", "$5.99"],
      ["5kg", "5 kg"],
      ["“Don’t”", `"don't"`],
      ["注文が完了しました", "完了"],
      ["已保存3件", "保存"],
      ["تم الحفظ بنجاح", "الحفظ"],
      ["Straße", "STRASSE"],
      ["cafe\u0301", "café"],
      ["11 items, 1 item", "1 item"],
      ["Pages 3-5", "5"],
      ["Total 5. 99 left", "5"],
      ["Order #12", "12"],
      ["Ann's cart", "Ann"],
      ["1\u00a0000 €", "1 000 €"],
    ],
    [
      ["11 items", "1 item"],
      ["1 items", "1 item"],
      ["$5.99", "$5"],
      ["$50", "$5"],
      ["$5,000", "$5"],
      ["1,005", "005"],
      ["0.5 kg", "5 kg"],
      ["invalid", "valid"],
      ["Total -$5", "$5"],
      ["-5", "5"],
      ["1 2", "12"],
      ["not able", "notable"],
      ["You can't pay", "you can"],
      ["ungültig", "gültig"],
      ["Неверный", "верный"],
      ["11件", "1件"],
      ["anything", " "],
    ],
  );
});

test("urlMatches compares the full path, and the origin and query only if the pattern has them", () => {
  const matchesShopUrl = (path, pattern) =>
    matchesUrlPattern(`https://shop.test${path}`, pattern, "https://shop.test/app/");
  assertMatchTable(
    matchesShopUrl,
    [
      ["/home?x=1#top", "/home"],
      ["/home/", "/home"],
      ["/orders/7/edit", "/orders/*"],
      ["/a?x=1&y=2", "/a?y=2"],
      ["/a?q=blue+mug", "/a?q=blue mug"],
      ["/home", "https://shop.test/home"],
      ["/home", "https://*.test/home"],
      ["/caf%C3%A9", "/café"],
      ["/app/cart", "cart"],
      ["/app/#/active", "#/active"],
      ["/app/#/active", "/app/#/active"],
      ["/", "https://shop.test"],
      ["/a/b", "**/b"],
    ],
    [
      ["/login?next=/home", "/home"],
      ["/login?next=/home", "*/home"],
      ["/homepage", "/home"],
      ["/a/home", "/home"],
      ["/home", "/"],
      ["/a?x=12", "/a?x=1"],
      ["/home", "http://shop.test/home"],
      ["/home", "https://other.test/home"],
      ["/orders", "/orders/*"],
      ["/#/all", "/#/active"],
    ],
  );
});

test("findRenamedElement accepts an equivalent name and rejects a name with a different meaning", () => {
  const createFingerprint = (name) => ({
    role: "button",
    name,
    marks: ["id=go"],
    type: "submit",
    place: "",
    context: "",
    neighbours: ["", "Help"],
  });
  assertMatchTable(
    (oldName, newName) =>
      findRenamedElement(createFingerprint(oldName), [createFingerprint(newName)]) === 0,
    [
      ["Sign in", "Log in"],
      ["Add to cart", "Add to basket"],
      ["Pay", "Place order"],
      ["Delete", "Remove"],
      ["Submit", "Send"],
      ["Save", "Save changes"],
    ],
    [
      ["Submit", "Reset"],
      ["Pay", "Pay later"],
      ["Save", "Don't save"],
      ["Sign in", "Sign out"],
      ["Follow", "Unfollow"],
      ["Save", "Saving…"],
      ["Delete", "Delete all"],
      ["Continue", "Buy now"],
      ["Pay $5", "Pay $50"],
      ["Add to cart", "Sold out"],
      ["Send", "Help"],
    ],
  );
});
