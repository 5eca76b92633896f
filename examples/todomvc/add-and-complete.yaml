name: Add todos and complete one
steps:
  - Fill "What needs to be done?" with Buy milk
  - Press Enter
  - Fill "What needs to be done?" with Walk the dog
  - action: press
    value: Enter
    expect: 2 items left
  - action: check
    target: { role: checkbox, within: Buy milk }
    expect: 1 item left
  - action: click
    target: Clear completed
    expect:
      - text: Walk the dog
      - { text: Buy milk, not: true }
