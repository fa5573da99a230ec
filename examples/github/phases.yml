# Splits the review so that the job with the model's key cannot write, and the jobs that write call no model.
# Use it in place of fs-review.yml. See docs/guides/github-workflows.md.
# Enterprise Server supports only the artifact actions' tag v3-node20, which has no `overwrite`.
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
  begin:
    name: fs-review begin
    if: >-
      (!github.event.issue || github.event.issue.pull_request)
      && (!github.event.comment || github.event.comment.in_reply_to_id || contains(github.event.comment.body, '/fs-'))
      && (!github.event.label || github.event.label.name == 'ready-for-review')
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      issues: read
      pull-requests: write
      statuses: write
    outputs:
      review-due: ${{ steps.begin.outputs.review-due }}
    steps:
      - id: begin
        uses: OWNER/fs-review@v0.2.0
        with:
          phase: begin
          state-key: ${{ secrets.FS_REVIEW_STATE_KEY }}

  review:
    name: fs-review review
    needs: begin
    if: needs.begin.outputs.review-due == 'true'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      issues: read
      checks: read
      pull-requests: read
      statuses: read
    # A newer push replaces a queued one. Commands are never cancelled.
    concurrency:
      group: >-
        fs-review-${{ github.event.pull_request.number || github.event.issue.number || github.sha }}-${{
        github.event.comment.id || github.event.review.id || github.event.pull_request.draft && github.event.label.id || 'change' }}
    steps:
      - uses: OWNER/fs-review@v0.2.0
        with:
          phase: review
          model: anthropic/claude-sonnet-5
          api-key: ${{ secrets.FS_REVIEW_API_KEY }}
          state-key: ${{ secrets.FS_REVIEW_STATE_KEY }}
      # An incomplete review fails its step, but must still be published.
      - if: always()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: review
          path: review.json
          overwrite: true
          retention-days: 1

  publish:
    name: fs-review publish
    needs: [begin, review]
    # If a newer push cancelled the review job, there is nothing to publish.
    if: ${{ !cancelled() && needs.begin.result == 'success' && needs.review.result != 'cancelled' }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      issues: write
      checks: read
      pull-requests: write
      statuses: write
    concurrency:
      group: >-
        fs-review-publish-${{ github.event.pull_request.number || github.event.issue.number || github.sha }}-${{
        github.event.comment.id || github.event.review.id || github.event.pull_request.draft && github.event.label.id || 'change' }}
    steps:
      - if: needs.review.result != 'skipped'
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        continue-on-error: true # A missing result is published as a failure.
        with:
          name: review
      - uses: OWNER/fs-review@v0.2.0
        with:
          phase: publish
          state-key: ${{ secrets.FS_REVIEW_STATE_KEY }}
