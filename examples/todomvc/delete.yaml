name: Delete a todo
steps:
  - Fill "What needs to be done?" with Buy milk
  - Press Enter
  - Fill "What needs to be done?" with Walk the dog
  - action: press
    value: Enter
    expect: 2 items left
  # The button is visible only on hover.
  - Hover over "Buy milk"
  - action: click
    target: { role: button, within: Buy milk }
    expect: 1 item left
  - action: assert
    expect: Walk the dog
