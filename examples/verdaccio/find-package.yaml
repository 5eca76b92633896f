name: Find a package
steps:
  - action: assert
    expect: Says hello
  - action: click
    target: hello-qa
    expect:
      - url: /-/web/detail/hello-qa
      - text: npm install hello-qa
  - action: click
    target: Versions
    expect: Version history
