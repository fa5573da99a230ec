# Reviews through Amazon Bedrock with the job's OIDC identity, and no stored key. Use it in place of fs-review.yml.
# See docs/guides/clouds.md for the setup.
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
    if: >-
      (!github.event.issue || github.event.issue.pull_request)
      && (!github.event.comment || github.event.comment.in_reply_to_id || contains(github.event.comment.body, '/fs-'))
      && (!github.event.label || github.event.label.name == 'ready-for-review')
    runs-on: ubuntu-latest
    timeout-minutes: 30
    # The environment gives the OIDC token one subject, whatever the event: repo:ORG/REPO:environment:fs-review
    environment:
      name: fs-review
      deployment: false
    permissions:
      id-token: write
      contents: read
      issues: write
      checks: read
      pull-requests: write
      statuses: write
    # A newer push replaces a queued one. Commands are never cancelled.
    concurrency:
      group: >-
        fs-review-${{ github.event.pull_request.number || github.event.issue.number || github.sha }}-${{
        github.event.comment.id || github.event.review.id || github.event.pull_request.draft && github.event.label.id || 'change' }}
    steps:
      # The merge queue calls no model. A fork's job gets no OIDC token, and says that nothing was reviewed.
      - id: login
        if: >-
          !github.event.merge_group
          && (!github.event.pull_request || github.event.pull_request.head.repo.full_name == github.repository)
        uses: aws-actions/configure-aws-credentials@e6de054238d6b7531b4efff3b6587d9aade6a06c # v6.2.3
        with:
          role-to-assume: ${{ vars.FS_REVIEW_AWS_ROLE }}
          aws-region: us-east-1
          role-duration-seconds: 1800
      # The login has set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN and AWS_REGION for later steps.
      - uses: OWNER/fs-review@v0.2.0
        with:
          model: bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0
          advisory: true # Remove this line to let it approve and request changes.
