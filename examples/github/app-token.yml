# Reviews as a GitHub App, whose reviews can start other workflows, such as a fix agent's. Use it in place of fs-review.yml.
name: fs-review

on:
  pull_request:
    types: [opened, reopened, synchronize, ready_for_review, edited, labeled]
  pull_request_review:
    types: [submitted, dismissed]
  pull_request_review_comment:
    types: [created]
  issue_comment: # zizmor: ignore[dangerous-triggers] The commenter's permission is checked, and no code is run.
    types: [created]
  merge_group:

permissions: {}

jobs:
  review:
    # Skip the App's own comments and reviews, which start this workflow too. Skip forks, whose jobs cannot read the App's key.
    if: >-
      (!github.event.issue || github.event.issue.pull_request)
      && (!github.event.comment || github.event.comment.in_reply_to_id || contains(github.event.comment.body, '/fs-'))
      && (!github.event.label || github.event.label.name == 'ready-for-review')
      && !((github.event.comment || github.event.review) && github.event.sender.type == 'Bot')
      && (!github.event.pull_request || github.event.pull_request.head.repo.full_name == github.repository)
    runs-on: ubuntu-latest
    timeout-minutes: 30
    # A newer push replaces a queued one. Commands are never cancelled.
    concurrency:
      group: >-
        fs-review-${{ github.event.pull_request.number || github.event.issue.number || github.sha }}-${{
        github.event.comment.id || github.event.review.id || github.event.pull_request.draft && github.event.label.id || 'change' }}
    steps:
      - id: app
        uses: actions/create-github-app-token@1b10c78c7865c340bc4f6099eb2f838309f1e8c3 # v3.1.1
        with:
          client-id: ${{ vars.FS_REVIEW_APP_CLIENT_ID }}
          private-key: ${{ secrets.FS_REVIEW_APP_PRIVATE_KEY }}
          permission-contents: read
          permission-issues: write
          permission-checks: read
          permission-pull-requests: write
          permission-statuses: write
      - uses: OWNER/fs-review@v0.2.0
        with:
          github-token: ${{ steps.app.outputs.token }}
          model: anthropic/claude-sonnet-5
          api-key: ${{ secrets.FS_REVIEW_API_KEY }}
