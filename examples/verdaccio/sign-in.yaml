name: Sign in to Verdaccio
steps:
  - Click Login
  - action: assert
    target: Login button
    expect: { state: disabled }
  - Fill Username with qa
  - Fill Password with <<env.VERDACCIO_PASSWORD>>
  - Click Login
  # The account button is an icon with no name.
  - action: click
    target: { testId: logInDialogIcon }
    expect: Hi qa
