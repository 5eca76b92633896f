name: Cancel a waiting run and start it again
steps:
  - { action: use, value: Sign in to the console }
  - action: click
    target: Fleet
    expect: [lab-1, site=lab, Waiting for a runner]
  - action: click
    target: Add a runner
    expect: hushrun agent --state
  - Click "Sign in on a tablet"
  - action: click
    target: Cancel
    expect: canceled
  - action: click
    target: Run again
    expect: queued
