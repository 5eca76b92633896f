name: Declined card creates no order
aliases:
  - Complete checkout with a declined card and confirm no order is created
steps:
  - Go to /login
  - Fill Email with qa@example.test
  - Fill Password with <<env.LOGIN_PASSWORD>>
  - Click "Sign in"
  - action: click
    target: { name: Add to cart, within: Blue mug }
    expect: { target: Cart, text: 1 item }
  - Fill "Card number" with <<env.DECLINED_CARD>>
  - action: click
    target: Pay
    expect:
      - text: Your card was declined
      - { request: { method: POST, url: /api/orders }, not: true }
