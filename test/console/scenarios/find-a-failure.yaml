name: Find out why a run failed
steps:
  - { action: use, value: Sign in to the console }
  - { action: fill, target: { css: "[type=search]" }, value: nothing like this }
  - action: click
    target: Clear the filters
    expect: { target: { css: "[type=search]" }, value: "" }
  - { action: select, target: Status, value: failed }
  - action: assert
    expect: [Coupon takes 10% off, { text: Declined card creates no order, not: true }]
  - action: click
    target: Coupon takes 10% off
    expect: [The app did not do what was expected, "Total: $9.00"]
  - action: click
    target: Log in
    expect: Requests and console
  - action: press
    value: ArrowDown
    expect: click button "Add to cart"
  - action: click
    target: Save report
    expect: { download: { matches: "^run_\\w+\\.html$" } }
