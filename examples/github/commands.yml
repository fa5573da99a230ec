# Reviews only when someone comments `/fs-review`, and answers replies and the other commands. Use it in place of fs-review.yml.
name: fs-review

on:
  issue_comment: # zizmor: ignore[dangerous-triggers] The commenter's permission is checked, and no code is run.
    types: [created]
  pull_request_review_comment:
    types: [created]

permissions: {}

jobs:
  review:
    if: >-
      (!github.event.issue || github.event.issue.pull_request)
      && (github.event.comment.in_reply_to_id || contains(github.event.comment.body, '/fs-'))
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      issues: read
      checks: read
      pull-requests: write
      statuses: write
    concurrency:
      group: fs-review-${{ github.event.comment.id }}
    steps:
      - uses: OWNER/fs-review@v0.2.0
        with:
          model: anthropic/claude-sonnet-5
          api-key: ${{ secrets.FS_REVIEW_API_KEY }}
          # This workflow does not run on a push, so it could not withdraw an approval.
          advisory: true
