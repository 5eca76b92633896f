export const SHOP_STYLESHEET = `
* { box-sizing: border-box }
body { margin: 0; font: 16px/1.5 system-ui, sans-serif; color: #1f2430; background: #f6f4ef }
header { display: flex; gap: 24px; align-items: center; padding: 16px 40px; background: #fff; border-bottom: 1px solid #e2ded4 }
header strong { margin-right: auto; font-size: 20px }
a { color: #2f55b5 }
main { max-width: 1120px; margin: 32px auto; padding: 0 24px }
h1, h2, h3 { margin: 0 0 12px; line-height: 1.2 }
.panel, article { padding: 20px; background: #fff; border: 1px solid #e2ded4; border-radius: 8px }
.narrow { max-width: 420px; margin: 64px auto }
.columns { display: grid; grid-template-columns: 2fr 1fr; gap: 24px; align-items: start }
.products { display: grid; grid-template-columns: 1fr 1fr; gap: 16px }
.photo { height: 96px; margin-bottom: 12px; border-radius: 6px }
article p { margin: 0 0 12px }
label { display: block; margin-top: 12px; font-size: 14px }
input { width: 100%; padding: 8px; margin-bottom: 12px; font: inherit; border: 1px solid #9b978c; border-radius: 4px }
button { padding: 8px 16px; font: inherit; color: #fff; background: #1f2430; border: 0; border-radius: 4px }
[role=alert] { color: #b3261e }
@media (max-width: 700px) { .columns, .products { grid-template-columns: 1fr } }
`;

// The coupon deducts $10 instead of 10%. The demo's failing run detects this deliberate bug.
export const SHOP_SCRIPT = `
const items = [];
let discount = 0;
const $ = (id) => document.getElementById(id);
const post = (url, body) => fetch(url, { method: "POST", body: JSON.stringify(body) });

function showCart() {
  const cents = items.reduce((sum, item) => sum + Number(item.cents), 0) - discount;
  $("count").textContent = items.length + (items.length === 1 ? " item" : " items");
  $("total").textContent = "Total: $" + (cents / 100).toFixed(2);
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-product]");
  if (!button) return;
  items.push(button.dataset);
  showCart();
});

$("coupon-form").addEventListener("submit", (event) => {
  event.preventDefault();
  discount = $("coupon").value === "TENPERCENT" ? 1000 : 0;
  showCart();
});

$("checkout").addEventListener("submit", async (event) => {
  event.preventDefault();
  const payment = await post("/api/payments", { card: $("card").value });
  if (!payment.ok) {
    $("problem").textContent = "Your card was declined.";
    return;
  }
  const order = await post("/api/orders", { items: items.map((item) => item.product) });
  if (!order.ok) {
    $("problem").textContent = "We could not place your order.";
    return;
  }
  location.href = "/orders/" + (await order.json()).number;
});
`;
