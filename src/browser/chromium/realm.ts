import type { Protocol } from "devtools-protocol";
import type { FrameOwnerCalls, PageCalls } from "../../injected/api.ts";
import type { CallResult, DocumentHandle, Realm } from "../driver.ts";
import { InjectedScriptError, RealmDestroyedError } from "../driver-errors.ts";
import { type CdpConnection, CdpError, type CdpSession } from "./cdp-connection.ts";

export const WORLD_NAME = "hushrun";

const CLOSED_ROOT_MARKUP = 'shadowrootmode="closed"';
const connectionsSerializingClosedRoots = new WeakSet<CdpConnection>();

export interface FrameInfo {
  frameId: string;
  origin: string;
  getUrl(): string;
  getParentRealm(): ChromiumRealm | undefined;
}

type CallOptions = Pick<Protocol.Runtime.CallFunctionOnRequest, "returnByValue" | "userGesture">;

const toCallArgument = (value: unknown): Protocol.Runtime.CallArgument => ({ value });

export const getInjectedFunctionPath = (name: keyof PageCalls | keyof FrameOwnerCalls): string =>
  `hushrun.${name}`;

/** Rethrows a `CdpError` as `RealmDestroyedError`: the command's document or target has closed. */
export function rethrowAsRealmError(error: unknown): never {
  throw error instanceof CdpError ? new RealmDestroyedError(error.message) : error;
}

function findClosedRoots(node: Protocol.DOM.Node): Protocol.DOM.Node[] {
  const children = [...(node.shadowRoots ?? []), ...(node.children ?? [])];
  const nestedRoots = children.flatMap(findClosedRoots);
  return node.shadowRootType === "closed" ? [node, ...nestedRoots] : nestedRoots;
}

export class ChromiumRealm implements Realm {
  /** The session of the process that renders the document. */
  readonly cdp: CdpSession;
  readonly frameId: string;
  readonly origin: string;
  readonly contextId: number;
  readonly createdAt = performance.now();
  isDestroyed = false;
  readonly #uniqueId: string;
  readonly #frame: FrameInfo;
  readonly #pendingRejecters = new Set<(error: Error) => void>();

  constructor(
    cdp: CdpSession,
    context: Protocol.Runtime.ExecutionContextDescription,
    frame: FrameInfo,
  ) {
    this.cdp = cdp;
    this.contextId = context.id;
    this.#uniqueId = context.uniqueId;
    this.#frame = frame;
    this.frameId = frame.frameId;
    this.origin = frame.origin;
  }

  get url(): string {
    return this.#frame.getUrl();
  }

  get parent(): ChromiumRealm | undefined {
    return this.#frame.getParentRealm();
  }

  get isOutOfProcess(): boolean {
    return this.parent !== undefined && this.parent.cdp !== this.cdp;
  }

  call<Name extends keyof PageCalls>(
    name: Name,
    ...args: Parameters<PageCalls[Name]>
  ): Promise<CallResult<PageCalls[Name]>> {
    return this.evaluate(getInjectedFunctionPath(name), ...args);
  }

  callOnFrameOwner<Name extends keyof FrameOwnerCalls>(
    name: Name,
    ...args: Parameters<FrameOwnerCalls[Name]>
  ): Promise<CallResult<FrameOwnerCalls[Name]>> {
    return this.evaluateOnFrameOwner(getInjectedFunctionPath(name), ...args);
  }

  /** Calls the function that `expression` evaluates to, and returns its JSON result. */
  async evaluate<Result>(expression: string, ...args: unknown[]): Promise<Result> {
    return (await this.#callFunction(expression, args.map(toCallArgument))).value;
  }

  async evaluateOnFrameOwner<Result>(expression: string, ...args: unknown[]): Promise<Result> {
    const { parent, frameId } = this;
    if (!parent) throw new RealmDestroyedError();
    const { backendNodeId } = await this.#rejectOnDestroy(
      parent.cdp.send("DOM.getFrameOwner", { frameId }),
    );
    const element = await this.#rejectOnDestroy(parent.#resolveNode(backendNodeId));
    return (await parent.#callFunction(expression, [element, ...args.map(toCallArgument)])).value;
  }

  async beginMasking(...args: Parameters<PageCalls["beginMasking"]>): Promise<DocumentHandle> {
    const documentId = await this.#callForObjectId("beginMasking", ...args);
    return { countClosedShadowRoots: () => this.#countClosedRoots(documentId) };
  }

  async exposeClosedShadowRoots(): Promise<boolean> {
    const objectId = await this.#callForObjectId("getDocument");
    const { node } = await this.#rejectOnDestroy(
      this.cdp.send("DOM.describeNode", { objectId, depth: -1, pierce: true }),
    );
    const exposures = findClosedRoots(node).map(async ({ backendNodeId }) => {
      const { result } = await this.cdp.send("Runtime.callFunctionOn", {
        ...(await this.#resolveNode(backendNodeId)),
        functionDeclaration: `function () { return ${getInjectedFunctionPath("registerClosedShadowRoot")}(this) }`,
      });
      return result.value !== false;
    });
    return (await this.#rejectOnDestroy(Promise.all(exposures))).includes(true);
  }

  async interceptFileChoosers(): Promise<void> {
    await this.cdp.send("Page.setInterceptFileChooserDialog", { enabled: true });
  }

  async openFileChooser(): Promise<void> {
    await this.#callFunction(getInjectedFunctionPath("openFileChooser"), [], { userGesture: true });
  }

  dispose(): void {
    this.isDestroyed = true;
    for (const reject of this.#pendingRejecters) reject(new RealmDestroyedError());
  }

  async #countClosedRoots(documentId: string | undefined): Promise<number> {
    const { connection } = this.cdp;
    const count = await this.#countClosedRootsInMarkup(documentId);
    if (count > 0 || connectionsSerializingClosedRoots.has(connection)) return count;
    // An older Chromium omits shadow roots from the markup without an error, so probe for that.
    const probeId = await this.#callForObjectId("createClosedShadowHost");
    if ((await this.#countClosedRootsInMarkup(probeId)) === 0) return Infinity;
    connectionsSerializingClosedRoots.add(connection);
    return 0;
  }

  async #countClosedRootsInMarkup(objectId: string | undefined): Promise<number> {
    const { outerHTML } = await this.#rejectOnDestroy(
      this.cdp.send("DOM.getOuterHTML", { objectId, includeShadowDOM: true }),
    );
    return outerHTML.split(CLOSED_ROOT_MARKUP).length - 1;
  }

  async #resolveNode(backendNodeId: number): Promise<{ objectId?: string }> {
    const params = { backendNodeId, executionContextId: this.contextId };
    return { objectId: (await this.cdp.send("DOM.resolveNode", params)).object.objectId };
  }

  async #callForObjectId<Name extends keyof PageCalls>(
    name: Name,
    ...args: Parameters<PageCalls[Name]>
  ): Promise<string | undefined> {
    const callArguments = args.map(toCallArgument);
    const options = { returnByValue: false };
    return (await this.#callFunction(getInjectedFunctionPath(name), callArguments, options))
      .objectId;
  }

  async #callFunction(
    expression: string,
    args: Protocol.Runtime.CallArgument[],
    { returnByValue = true, userGesture = false }: CallOptions = {},
  ): Promise<Protocol.Runtime.RemoteObject> {
    if (this.isDestroyed) throw new RealmDestroyedError();
    const { result, exceptionDetails } = await this.#rejectOnDestroy(
      this.cdp.send("Runtime.callFunctionOn", {
        // Any result can contain a mask target's text, so `resolveMaskedElements` reports that text first.
        functionDeclaration: `(...args) => (${getInjectedFunctionPath("resolveMaskedElements")}(), ${expression}(...args))`,
        uniqueContextId: this.#uniqueId,
        arguments: args,
        awaitPromise: true,
        returnByValue,
        userGesture,
      }),
    );
    if (exceptionDetails) throw new InjectedScriptError(exceptionDetails.exception?.description);
    return result;
  }

  /** Chromium does not always respond to a command whose document has been destroyed. */
  #rejectOnDestroy<Result>(response: Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#pendingRejecters.add(reject);
      response
        .catch(rethrowAsRealmError)
        .then(resolve, reject)
        .finally(() => this.#pendingRejecters.delete(reject));
    });
  }
}
