# Reviews through Azure OpenAI with the job's OIDC identity, and no stored key. Use it in place of fs-review.yml.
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
        uses: azure/login@f5d393ae46f8fde4be8b75f32e3fc50e654ad0ca # v3.0.1
        with:
          client-id: ${{ vars.FS_REVIEW_AZURE_CLIENT_ID }}
          tenant-id: ${{ vars.FS_REVIEW_AZURE_TENANT_ID }}
          allow-no-subscriptions: true
      - id: entra
        if: steps.login.outcome == 'success'
        shell: bash
        run: |
          token=$(az account get-access-token --resource https://cognitiveservices.azure.com --query accessToken --output tsv)
          echo "::add-mask::$token"
          echo "token=$token" >>"$GITHUB_OUTPUT"
      - uses: OWNER/fs-review@v0.2.0
        env:
          AZURE_OPENAI_AD_TOKEN: ${{ steps.entra.outputs.token }}
        with:
          model: azure/gpt-5.5 # The name of your deployment.
          base-url: https://RESOURCE.openai.azure.com
          advisory: true # Remove this line to let it approve and request changes.
