name: Gitea refuses a wrong password
steps:
  - Go to /user/login
  - Fill Username with qa
  - Fill Password with not-the-password
  - action: click
    target: Sign In
    expect:
      - text: Username or password is incorrect
      - url: /user/login
