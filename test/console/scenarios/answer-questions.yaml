name: Start a task and answer its question
steps:
  - { action: use, value: Sign in to the console }
  - Click "Start a task"
  - { action: select, target: Environment, value: shop }
  - Fill Task with Complete checkout
  - action: click
    target: Start
    expect: This task needs answers first
  - action: fill
    target: { role: textbox }
    value: Use test mode only; do not place a real order.
  - action: click
    target: Answer and run
    expect: { target: { role: status }, text: passed }
    timeoutMs: 90000
  - action: click
    target: Its questions
    expect:
      - { target: { role: status }, text: answered }
      - { text: Answer and run, not: true }
  - action: click
    target: See the run that the answers started
    expect: { target: { role: status }, text: passed }
