# Runs the tests and then the merge gate, for a repository with no other CI. Use it in place of fs-review.yml.
# See docs/guides/criteria.md.
# On Enterprise Server, use actions/upload-artifact@v3-node20, since later versions do not work there.
name: fs-review

on:
  pull_request:
    types: [opened, reopened, synchronize, ready_for_review, edited, labeled]
  pull_request_review:
    types: [submitted, dismissed]
  pull_request_review_comment:
    types: [created]
  issue_comment: # zizmor: ignore[dangerous-triggers] The commenter's permission is checked, and a comment runs no code.
    types: [created]
  merge_group:

permissions: {}

jobs:
  # This job runs the pull request's code and is not a sandbox, so it has no model key.
  tests:
    name: fs-review tests
    if: contains(fromJSON('["opened", "reopened", "synchronize"]'), github.event.action)
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      pull-requests: write
      statuses: write
    concurrency:
      group: fs-review-tests-${{ github.event.pull_request.number }}
    steps:
      # Run fs-review on the runner, because the Action's image does not have the project's tools.
      - shell: bash
        run: |
          release="$GITHUB_SERVER_URL/OWNER/fs-review/releases/download/v0.2.0"
          curl --fail --silent --show-error --location "$release/fs-review-x86_64-unknown-linux-gnu.tar.gz" |
            tar xz -C "$RUNNER_TEMP" fs-review
      - run: |
          "$RUNNER_TEMP/fs-review" tests --authors 'YOUR-AGENT[bot]' --command 'make test'
        env:
          GITHUB_TOKEN: ${{ github.token }}

  review:
    needs: tests
    if: >-
      !cancelled()
      && (!github.event.issue || github.event.issue.pull_request)
      && (!github.event.comment || github.event.comment.in_reply_to_id || contains(github.event.comment.body, '/fs-'))
      && (!github.event.label || github.event.label.name == 'ready-for-review')
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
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
      - uses: OWNER/fs-review@v0.2.0
        with:
          mode: gate
          model: anthropic/claude-sonnet-5
          api-key: ${{ secrets.FS_REVIEW_API_KEY }}
          advisory: true # Remove this line to let it approve and request changes.
          ledger: ledger.jsonl
      - if: always()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: fs-review-ledger-${{ github.run_attempt }}
          path: ledger.jsonl
          if-no-files-found: ignore
