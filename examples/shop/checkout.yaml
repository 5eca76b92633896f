name: Checkout with a test card
aliases:
  - Complete checkout
steps:
  - Go to /login
  - Fill Email with qa@example.test
  - Fill Password with <<env.LOGIN_PASSWORD>>
  - action: click
    target: Sign in
    expect: Signed in as qa@example.test
  - action: click
    target: { name: Add to cart, within: Blue mug }
    expect: { target: Cart, text: 1 item }
  - action: click
    target: { name: Add to cart, within: Notebook }
    expect: { target: Cart, text: 2 items }
  - action: assert
    expect: "Total: $20.50"
  - Fill "Card number" with <<env.TEST_CARD>>
  - action: click
    target: Pay
    expect: Order confirmed
  - action: assert
    expect: ["Charged: $20.50", { url: /orders/* }]
