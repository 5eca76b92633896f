# This scenario fails: the shop deducts $10 instead of the coupon's 10%.
name: Coupon takes 10% off
steps:
  - action: login
    username: qa@example.test
    password: <<env.LOGIN_PASSWORD>>
  - action: click
    target: { name: Add to cart, within: Tote bag }
  - Fill Coupon with TENPERCENT
  - action: click
    target: Apply
    expect: { target: Cart, text: "Total: $17.10" }
    timeoutMs: 1000
