import { servePages } from "../../support/engine-harness.ts";

export const PASSWORD = "walrusPumpkin47trombone";

export const SIGN_IN_SCENARIO = {
  name: "Sign in",
  steps: [
    "Fill Password with <<env.PASSWORD>>",
    { action: "click", target: "Sign in", expect: "Welcome" },
  ],
};

/** A playbook recorded with one `buttonName` recovers the click step when `buttonName` changes. */
export const serveSignInPage = (buttonName) =>
  servePages(`<form onsubmit="hit(password.value); this.replaceWith('Welcome'); return false">
    <label>Password <input id=password type=password></label><button id=submit>${buttonName}</button></form>`);
