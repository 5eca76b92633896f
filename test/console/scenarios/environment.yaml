name: Store a secret that cannot be read back
steps:
  - { action: use, value: Sign in to the console }
  - Click Environments
  - Fill Name with preview
  - Fill "Base URL" with https://preview.example.test
  - action: click
    target: Create
    expect: never read back
  - Fill Name with TOKEN
  - Fill Value with typed-once
  - action: click
    target: Save secret
    expect: [env.TOKEN, { target: Value, value: "" }]
  - action: click
    target: Delete TOKEN
    dialog: accept
    expect: { text: env.TOKEN, not: true }
