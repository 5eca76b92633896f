import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { waitUntil } from "../support/wait-until.ts";

const ORDER_PAGE = `<title>Order</title><button>Order</button><p></p><script>
document.querySelector("button").onclick = async () => {
  const answer = await fetch("/order" + location.search, { method: "POST" });
  document.querySelector("p").textContent = await answer.text();
}</script>`;

const LOGIN_PAGE = `<title>Sign in</title><form method="post">
<label>Password <input type="password" name="password"></label><button>Sign in</button></form>`;

export const SIGN_IN_SCENARIO = {
  name: "Sign in",
  steps: [
    "Go to /login",
    "Fill Password with <<env.PASSWORD>>",
    { action: "click", target: "Sign in", expect: "Welcome" },
  ],
};

/**
 * Counts the requests of one order. While `isBlocked`, it withholds responses, so that a run stays
 * in that step.
 */
class Order {
  count = 0;
  /** The responses that a browser is waiting for. */
  pendingResponses = new Set();
  isBlocked = false;

  constructor(key, options) {
    this.scenario = {
      name: `Order ${key}`,
      steps: [
        { action: "navigate", value: `/?${key}` },
        { action: "click", target: "Order", expect: "Thank you", timeoutMs: 60_000 },
      ],
      ...options,
    };
  }

  handleRequest(response) {
    this.count += 1;
    this.pendingResponses.add(response.on("close", () => this.pendingResponses.delete(response)));
    if (!this.isBlocked) this.unblock();
  }

  unblock() {
    this.isBlocked = false;
    for (const response of this.pendingResponses) response.end("Thank you");
  }
}

export class OrderApp {
  url;
  /** The passwords that the login form received. */
  passwords = [];
  pageRequestHeaders = [];
  #orders = [];
  #server = createServer((request, response) => this.#handleRequest(request, response));

  static async start() {
    const app = new OrderApp();
    await once(app.#server.listen(0, "127.0.0.1"), "listening");
    app.url = `http://127.0.0.1:${app.#server.address().port}`;
    return app;
  }

  /** `options` are additional keys of the order's scenario. */
  createOrder(options = {}) {
    this.#orders.push(new Order(this.#orders.length, options));
    return this.#orders.at(-1);
  }

  createBlockedOrder(options = {}) {
    const order = this.createOrder(options);
    order.isBlocked = true;
    return order;
  }

  /**
   * Triggers a run with the extra fields in `request`, and waits until its order request blocks.
   */
  async startBlockedRun(cluster, options = {}, request = {}) {
    const order = this.createBlockedOrder(options);
    const runId = await cluster.trigger(order.scenario, { baseUrl: this.url, ...request });
    await waitUntil(() => order.pendingResponses.size === 1);
    return { order, runId };
  }

  close() {
    this.#server.close().closeAllConnections();
  }

  async #handleRequest(request, response) {
    const [path, key] = request.url.split("?");
    response.setHeader("content-type", "text/html");
    if (path === "/order") return this.#orders[key].handleRequest(response);
    if (path === "/") {
      this.pageRequestHeaders.push(request.headers);
      return response.setHeader("set-cookie", "seen=yes").end(ORDER_PAGE);
    }
    if (request.method !== "POST") return response.end(LOGIN_PAGE);
    const password = new URLSearchParams(await text(request)).get("password");
    this.passwords.push(password);
    response.end(`<title>${password}</title><p>Welcome, your password is ${password}</p>
      <script>console.error("${password}"); fetch("/track?${encodeURIComponent(password)}")</script>`);
  }
}
