name: Sign in to Gitea
steps:
  - Go to /user/login
  - Fill Username with qa
  - Fill Password with <<env.GITEA_PASSWORD>>
  - action: click
    target: Sign In
    expect: { title: Dashboard }
