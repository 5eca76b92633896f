import type { Realm } from "../../browser/driver.ts";
import type { SignInForm } from "../../injected/api.ts";
import type { StepWithAction } from "../../protocol/step.ts";
import { appendPeriod } from "../message-formatter.ts";
import type { StepContext } from "../step-context.ts";
import { RetryResult, StepError } from "../step-error.ts";
import { mapVisibleRealms } from "../targets/element-matches.ts";
import { type ActionableElement, resolveActionableElement } from "../targets/resolve-target.ts";
import type { InputValue } from "../template-resolver.ts";
import { clickElement } from "./dispatch-input.ts";
import { fillField } from "./fill-step.ts";
import { pressKeyChord } from "./keyboard-steps.ts";

const CREDENTIAL_FIELDS = ["username", "password", "code"] as const;
type CredentialField = (typeof CREDENTIAL_FIELDS)[number];
type FrameSignInForm = SignInForm & { realm: Realm };

const REJECTION_PATTERN =
  /\b(invalid|incorrect|wrong|bad|unknown)\b.{0,30}\b(password|credentials|user\w*|e-?mail|login|code)|\b(password|credentials|user\w*|code)\b.{0,30}\b(invalid|incorrect|wrong|not (match|recogni|found|valid))|(login|log in|sign.?in|authentication) (has )?failed|access denied|account.{0,20}(locked|disabled|suspended)|too many (\w+ )?attempts/i;

/** `REJECTION_PATTERN` is tested only on page text below this length, to avoid false matches. */
const SHORT_PAGE_LENGTH = 400;

export async function findSignInFormAcrossFrames(context: StepContext): Promise<FrameSignInForm> {
  const forms = await mapVisibleRealms(context, async (realm) => ({
    ...(await context.injected.call(realm, "findSignInForm")),
    realm,
  }));
  const findFormWithControl = (control: CredentialField | "opener"): FrameSignInForm | undefined =>
    forms.find((form) => form[control] !== undefined);
  return (
    findFormWithControl("password") ??
    findFormWithControl("code") ??
    findFormWithControl("username") ??
    findFormWithControl("opener") ??
    (forms[0] as FrameSignInForm)
  );
}

/** One sign-in, which can span several pages. */
class SignInFlow {
  readonly #context: StepContext;
  readonly #step: StepWithAction<"login">;
  /** Each field is submitted once, since retrying the same password could lock the account. */
  readonly #submitted = new Set<CredentialField | "opener">();
  #previousAlerts: string[] = [];
  #formUrl = "";
  #submittedAt = 0;
  #formRealm?: Realm;

  constructor(context: StepContext, step: StepWithAction<"login">) {
    this.#context = context;
    this.#step = step;
  }

  async pollSignIn(): Promise<RetryResult | undefined> {
    const context = this.#context;
    await context.waiter.waitForNetworkIdle();
    const form = await findSignInFormAcrossFrames(context);
    const credentials = {
      username: this.#step.username,
      password: this.#step.password,
      code: this.#step.totp,
    };
    const fillableFields = CREDENTIAL_FIELDS.filter(
      (field) => form[field] !== undefined && credentials[field] !== undefined,
    );
    const isPasswordSubmitted = this.#submitted.has("password");
    const hasUnsubmittedField = fillableFields.some(
      (field) =>
        !this.#submitted.has(field) &&
        (field === "code" ? isPasswordSubmitted : !isPasswordSubmitted),
    );
    if (hasUnsubmittedField) {
      await this.#submitForm(form, isPasswordSubmitted ? ["code"] : fillableFields);
    } else if (this.#submitted.size === 0 && form.opener !== undefined) {
      await this.#activateControl("opener");
      this.#submitted.add("opener");
    } else {
      return this.#evaluateOutcome(form);
    }
    return this.pollSignIn();
  }

  async #resolveCredential(field: CredentialField): Promise<InputValue> {
    const { templates } = this.#context.attempt;
    const rawValue = this.#step[field === "code" ? "totp" : field] ?? "";
    const inputValue = await templates.resolveInput(rawValue);
    return field === "code" ? templates.generateOneTimeCode(inputValue) : inputValue;
  }

  async #fillField(field: CredentialField): Promise<void> {
    const findField = async (context: StepContext): Promise<ActionableElement | RetryResult> => {
      const { realm, [field]: index = -1 } = await findSignInFormAcrossFrames(context);
      return resolveActionableElement(context, { realm, index }, `The ${field} field`, {
        requiredState: "editable",
      });
    };
    await this.#context.waiter.pollUntil(async () => {
      const element = await findField(this.#context);
      return element instanceof RetryResult
        ? element
        : fillField(this.#context, element, await this.#resolveCredential(field), findField);
    });
  }

  #activateControl(control: "submit" | "opener"): Promise<unknown> {
    const context = this.#context;
    const findButton = async (): Promise<ActionableElement | RetryResult | undefined> => {
      const { realm, [control]: index } = await findSignInFormAcrossFrames(context);
      return index === undefined
        ? undefined
        : resolveActionableElement(context, { realm, index }, "The sign-in button", {
            requiredState: "usable",
          });
    };
    return context.waiter.pollUntil(async () => {
      const element = await context.attempt.fills.withRefill(context, findButton);
      if (!element) return control === "submit" ? pressKeyChord(context, "Enter") : undefined;
      return element instanceof RetryResult ? element : clickElement(context, element);
    });
  }

  async #submitForm(form: FrameSignInForm, fields: CredentialField[]): Promise<void> {
    const context = this.#context;
    this.#previousAlerts = form.alerts;
    this.#formUrl = context.pageState.page.url;
    this.#formRealm = form.realm;
    for (const field of fields) {
      await this.#fillField(field);
      this.#submitted.add(field);
    }
    this.#submittedAt = performance.now();
    if (fields.at(-1) === "code") {
      // A one-time code form often submits itself after the last digit.
      await context.waiter.flushPageEvents();
      await context.waiter.waitForNetworkIdle();
      if (form.realm.isDestroyed || (await findSignInFormAcrossFrames(context)).code === undefined)
        return;
    }
    await this.#activateControl("submit");
  }

  async #evaluateOutcome(form: FrameSignInForm): Promise<RetryResult | undefined> {
    const context = this.#context;
    const { formatter } = context.attempt;
    const { network, page } = context.pageState;
    const createRetryResult = (summary: string, suggestedAction: string): RetryResult =>
      new RetryResult(() => new StepError({ cause: "expectationFalse", summary, suggestedAction }));
    if (!CREDENTIAL_FIELDS.some((field) => this.#submitted.has(field))) {
      return new RetryResult(
        () =>
          new StepError({
            cause: "targetUnusable",
            summary: `No sign-in form was found in ${context.progress.formattedTimeout}.`,
            suggestedAction:
              form.username === undefined
                ? "Go to the sign-in page first, or sign in with fill and click steps."
                : "The form asks for a username first: add a username to the step.",
          }),
      );
    }
    const isNetworkIdle = network.idleTracker.getTimeUntilIdleMs() === 0;
    const { status = 200 } = network.getNavigationResult(page).request ?? {};
    const isNewPage = this.#formRealm?.isDestroyed === true;
    const alerts = form.alerts.filter(
      (alert) => isNewPage || !this.#previousAlerts.includes(alert),
    );
    const { text } = await context.injected.call(context.mainRealm, "getPageText", false);
    const rejectionText = [
      ...alerts,
      ...(text.length < SHORT_PAGE_LENGTH ? text.split("\n") : []),
    ].find((line) => REJECTION_PATTERN.test(line));
    const isPromptingForCredentials =
      form.password !== undefined || form.code !== undefined || !this.#submitted.has("password");
    const submitRequest = network.requests.find(
      ({ method, type, startedAt }) =>
        method === "POST" && type !== "beacon" && startedAt > this.#submittedAt,
    );
    const hasErrorStatus =
      status >= 400 ||
      (!isNewPage && page.url === this.#formUrl && (submitRequest?.status ?? 0) >= 400);

    if (form.code !== undefined && form.password === undefined && this.#step.totp === undefined) {
      return createRetryResult(
        "The app asks for a one-time code, and the step has none.",
        "Give the login step a totp key.",
      );
    }
    if (isPromptingForCredentials || rejectionText || hasErrorStatus) {
      const message = rejectionText ?? alerts[0];
      const evidence = message
        ? `the page shows ${formatter.quoteText(message, 200)}`
        : hasErrorStatus
          ? `the app returned HTTP ${status >= 400 ? status : submitRequest?.status}`
          : "the form is still visible";
      const rejection = createRetryResult(
        appendPeriod(`The sign-in was rejected: ${evidence}`),
        "Check the username and the stored password, and that the account is not locked.",
      );
      if (isNetworkIdle && (rejectionText || hasErrorStatus)) throw await rejection.createError();
      return rejection;
    }
    // A form hidden during its request may reappear, and a code prompt may still follow.
    const hasLeftForm =
      (isNewPage || page.url !== this.#formUrl) &&
      /\S/.test(text) &&
      network.idleTracker.getPendingRequests().length === 0;
    const mayPromptForCode = this.#step.totp !== undefined && !this.#submitted.has("code");
    if (
      !isNetworkIdle &&
      (!hasLeftForm || mayPromptForCode) &&
      (context.progress.remainingMs > 0 || network.idleTracker.getRequiredRequests().length > 0)
    ) {
      return createRetryResult(
        `The sign-in request had no response in ${context.progress.formattedTimeout}.`,
        "Check the app, or give the step a longer timeoutMs.",
      );
    }
    context.log.observed.push("The sign-in form was accepted.");
    return undefined;
  }
}

export async function executeLoginStep(
  context: StepContext,
  step: StepWithAction<"login">,
): Promise<void> {
  const flow = new SignInFlow(context, step);
  await context.waiter.pollUntil(() => flow.pollSignIn());
}
