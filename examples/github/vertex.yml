# Reviews through Vertex AI with the job's OIDC identity, and no stored key. Use it in place of fs-review.yml.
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
        uses: google-github-actions/auth@7c6bc770dae815cd3e89ee6cdf493a5fab2cc093 # v3.0.0
        with:
          workload_identity_provider: ${{ vars.FS_REVIEW_GOOGLE_PROVIDER }}
          service_account: ${{ vars.FS_REVIEW_GOOGLE_SERVICE_ACCOUNT }}
          token_format: access_token
          access_token_lifetime: 1800s
          create_credentials_file: false
          export_environment_variables: false
      - uses: OWNER/fs-review@v0.2.0
        env:
          GOOGLE_OAUTH_ACCESS_TOKEN: ${{ steps.login.outputs.access_token }}
          FS_REVIEW_VERTEX_PROJECT: ${{ vars.FS_REVIEW_VERTEX_PROJECT }}
        with:
          model: vertex/claude-sonnet-5
          advisory: true # Remove this line to let it approve and request changes.
