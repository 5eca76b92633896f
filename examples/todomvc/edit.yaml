name: Edit a todo
steps:
  - Fill "What needs to be done?" with Buy milk
  - Press Enter
  - Double-click "Buy milk"
  - Press Control+a
  - action: type
    value: Buy oat milk
  - action: press
    value: Enter
    expect: Buy oat milk
  - action: reload
  - action: assert
    expect: [Buy oat milk, 1 item left]
