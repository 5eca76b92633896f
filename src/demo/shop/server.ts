import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type OutgoingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { json, text } from "node:stream/consumers";
import { SHOP_SCRIPT, SHOP_STYLESHEET } from "./assets.ts";
import {
  renderLoginPage,
  renderNotFoundPage,
  renderOrderPage,
  renderStorePage,
} from "./page-templates.ts";
import { CUSTOMER_EMAIL, PRODUCTS, type ShopOrder, TEST_CARDS } from "./shop-data.ts";

interface HttpResponse {
  status: number;
  headers: OutgoingHttpHeaders;
  body: string;
}

const createResponse = (contentType: string, body: string, status = 200): HttpResponse => ({
  status,
  headers: { "content-type": `${contentType}; charset=utf-8` },
  body,
});
const createHtmlResponse = (body: string, status?: number): HttpResponse =>
  createResponse("text/html", body, status);
const createJsonResponse = (body: object, status?: number): HttpResponse =>
  createResponse("application/json", JSON.stringify(body), status);
const createRedirect = (location: string, headers: OutgoingHttpHeaders = {}): HttpResponse => ({
  status: 303,
  headers: { location, ...headers },
  body: "",
});

/** A small web shop on loopback, to run scenarios against. */
export class DemoShop {
  url = "";
  readonly orders: ShopOrder[] = [];
  /** String replacements applied to every response body, to simulate a new release. */
  edits: [from: string, to: string][] = [];
  readonly #password: string;
  readonly #sessions = new Set<string>();
  readonly #server = createServer(async (request, response) => {
    const { status, headers, body } = await this.#handleRequest(request).catch(() =>
      createJsonResponse({}, 500),
    );
    const editedBody = this.edits.reduce(
      (content, [from, to]) => content.replaceAll(from, () => to),
      body,
    );
    response.writeHead(status, headers).end(editedBody);
  });

  private constructor(password: string) {
    this.#password = password;
  }

  static async start(password: string): Promise<DemoShop> {
    const shop = new DemoShop(password);
    await once(shop.#server.listen(0, "127.0.0.1"), "listening");
    shop.url = `http://127.0.0.1:${(shop.#server.address() as AddressInfo).port}`;
    return shop;
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }

  async #handleRequest(request: IncomingMessage): Promise<HttpResponse> {
    const route = `${request.method} ${new URL(request.url ?? "/", this.url).pathname}`;
    if (route === "GET /shop.css") return createResponse("text/css", SHOP_STYLESHEET);
    if (route === "GET /shop.js") return createResponse("text/javascript", SHOP_SCRIPT);
    if (route === "GET /login") return createHtmlResponse(renderLoginPage(false));
    if (route === "POST /login")
      return this.#handleSignIn(new URLSearchParams(await text(request)));

    const session = /shop_session=([\w-]+)/.exec(request.headers.cookie ?? "")?.[1] ?? "";
    if (route === "GET /logout") this.#sessions.delete(session);
    if (!this.#sessions.has(session)) return createRedirect("/login");
    if (route === "GET /") return createHtmlResponse(renderStorePage());
    if (route === "POST /api/payments")
      return handlePayment((await json(request)) as { card: string });
    if (route === "POST /api/orders")
      return this.#createOrder((await json(request)) as OrderRequest);
    const order = this.orders[Number(/^GET \/orders\/(\d+)$/.exec(route)?.[1]) - 1];
    return order
      ? createHtmlResponse(renderOrderPage(order))
      : createHtmlResponse(renderNotFoundPage(), 404);
  }

  #handleSignIn(form: URLSearchParams): HttpResponse {
    if (form.get("email") !== CUSTOMER_EMAIL || form.get("password") !== this.#password) {
      return createHtmlResponse(renderLoginPage(true), 401);
    }
    const session = randomUUID();
    this.#sessions.add(session);
    return createRedirect("/", { "set-cookie": `shop_session=${session}; Path=/; HttpOnly` });
  }

  #createOrder({ items }: OrderRequest): HttpResponse {
    const products = items.flatMap((id) => PRODUCTS.filter((product) => product.id === id));
    const order = {
      number: this.orders.length + 1,
      customer: CUSTOMER_EMAIL,
      items: products.map((product) => product.name),
      cents: products.reduce((sum, product) => sum + product.cents, 0),
    };
    this.orders.push(order);
    return createJsonResponse(order, 201);
  }
}

interface OrderRequest {
  items: string[];
}

function handlePayment({ card }: { card: string }): HttpResponse {
  const isPaid = card.replaceAll(" ", "") === TEST_CARDS.accepted;
  return createJsonResponse({ paid: isPaid }, isPaid ? 200 : 402);
}
