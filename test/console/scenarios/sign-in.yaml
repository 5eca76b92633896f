name: Sign in to the console
steps:
  - Fill "API key" with <<env.CONSOLE_KEY>>
  - action: click
    target: Sign in
    expect: { title: Runs }
