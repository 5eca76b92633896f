name: Filter todos
steps:
  - Fill "What needs to be done?" with Buy milk
  - Press Enter
  - Fill "What needs to be done?" with Walk the dog
  - Press Enter
  - action: check
    target: { role: checkbox, within: Walk the dog }
  - action: click
    target: Active
    expect: { text: Walk the dog, not: true }
  - action: click
    target: Completed
    expect: Walk the dog
  - action: click
    target: All
    expect: Buy milk
