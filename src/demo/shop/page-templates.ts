import {
  CUSTOMER_EMAIL,
  formatCentsAsDollars,
  PRODUCTS,
  type ShopOrder,
  type ShopProduct,
} from "./shop-data.ts";

function renderPage(title: string, isSignedIn: boolean, body: string): string {
  const account = `<span>Signed in as ${CUSTOMER_EMAIL}</span> <a href="/logout">Sign out</a>`;
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>${title} · Corner Shop</title>
<link rel="icon" href="data:,"><link rel="stylesheet" href="/shop.css">
<header><strong>Corner Shop</strong>${isSignedIn ? account : ""}</header>
<main>${body}</main>
</html>`;
}

export function renderLoginPage(wasRejected: boolean): string {
  const form = `<form class="panel narrow" method="post" action="/login">
<h1>Welcome back</h1>
${wasRejected ? '<p role="alert">Wrong email or password.</p>' : ""}
<label for="email">Email</label><input id="email" name="email" type="email">
<label for="password">Password</label><input id="password" name="password" type="password">
<button>Sign in</button>
</form>`;
  return renderPage("Welcome", false, form);
}

function renderProductCard({ id, name, cents, colour }: ShopProduct): string {
  return `<article><div class="photo" style="background:${colour}"></div>
<h3>${name}</h3><p>${formatCentsAsDollars(cents)}</p>
<button data-product="${id}" data-cents="${cents}">Add to cart</button></article>`;
}

export function renderStorePage(): string {
  const store = `<h1>Products</h1>
<div class="columns">
<div class="products">${PRODUCTS.map(renderProductCard).join("\n")}</div>
<section class="panel" aria-labelledby="cart"><h2 id="cart">Cart</h2>
<p id="count">0 items</p><p id="total">Total: $0.00</p>
<form id="coupon-form"><label for="coupon">Coupon</label><input id="coupon"><button>Apply</button></form>
<form id="checkout"><label for="card">Card number</label><input id="card" inputmode="numeric">
<button>Pay</button><p id="problem" role="alert"></p></form>
</section>
</div>
<script src="/shop.js"></script>`;
  return renderPage("Products", true, store);
}

export function renderOrderPage({ number, items, cents }: ShopOrder): string {
  const receipt = `<div class="panel narrow"><h1>Order confirmed</h1>
<p>Order number ${number}</p>
<ul>${items.map((name) => `<li>${name}</li>`).join("")}</ul>
<p>Charged: ${formatCentsAsDollars(cents)}</p><a href="/">Keep shopping</a></div>`;
  return renderPage("Your order", true, receipt);
}

export function renderNotFoundPage(): string {
  return renderPage("Not found", false, "<h1>There is no such page</h1>");
}
