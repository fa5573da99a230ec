# Removes our approval and label after a push that starts no review job, such as a fork's or one with [skip ci] in its
# message. It calls no model. Use it beside fs-review.yml, with the same github-token, state-key, advisory and tracker
# settings as the review job.
name: fs-review withdraw

on: # zizmor: ignore[dangerous-triggers] Nothing from the pull request is checked out or run.
  pull_request_target:
    types: [synchronize]

permissions: {}

jobs:
  withdraw:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      issues: read
      pull-requests: write
      statuses: write
    steps:
      - uses: OWNER/fs-review@v0.2.0
        with:
          phase: withdraw
