name: Open, label and close an issue
steps:
  - action: use
    value: Sign in to Gitea
    reuse: true
  - Go to /repo/create
  - Fill "Repository Name" with repo-<<run.id>>
  - action: click
    target: Create Repository
    expect: { url: /qa/repo-<<run.id>> }

  - Go to /qa/repo-<<run.id>>/labels
  - Click "New Label"
  - Fill Name with needs-triage
  - Fill Color with "#e11d21"
  - action: click
    target: Save
    expect: 1 labels

  - Go to /qa/repo-<<run.id>>/issues/new
  - Fill Title with The total is wrong
  - Fill "Leave a comment" with "It adds the coupon twice."
  - action: click
    target: Create Issue
    expect: { url: /qa/repo-<<run.id>>/issues/1 }
  - Click Labels
  - Click needs-triage
  # Gitea saves the labels when their menu closes.
  - action: click
    target: It adds the coupon twice.
    expect: added the needs-triage label
  - action: click
    target: Close Issue
    expect: closed this issue

  - action: request
    url: /api/v1/repos/qa/repo-<<run.id>>/issues/1
    expect:
      - status: 200
      - json: { state: closed, title: The total is wrong, "labels[0].name": needs-triage }
finally:
  - Go to /qa/repo-<<run.id>>/settings
  - Click "Delete This Repository"
  - Fill "Repository Name" with repo-<<run.id>>
  - action: click
    target: Delete Repository
    expect: The repository has been deleted
