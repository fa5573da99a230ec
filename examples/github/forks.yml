# Reviews pull requests from forks. Use it beside fs-review.yml. See docs/guides/github-workflows.md.
# A fork's own jobs have no secrets and cannot write, so this workflow runs from the default branch after each of them.
# It reviews a member's push, withdraws the verdict after anyone else's push, and handles approvals and replies.
name: fs-review for forks

on: # zizmor: ignore[dangerous-triggers] Nothing from the fork is checked out, downloaded or run.
  workflow_run:
    workflows: [fs-review]
    types: [completed]

permissions: {}

jobs:
  find:
    name: fs-review find
    if: startsWith(github.event.workflow_run.event, 'pull_request') && github.event.workflow_run.conclusion != 'skipped'
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      pull-requests: read
    outputs:
      numbers: ${{ steps.find.outputs.numbers }}
    steps:
      # The event lists no pull request for a fork.
      - id: find
        shell: bash
        env:
          GH_TOKEN: ${{ github.token }}
          COMMIT: ${{ github.event.workflow_run.head_sha }}
        run: |
          numbers=$(gh api --paginate "repos/$GITHUB_REPOSITORY/pulls?per_page=100" \
            --jq '.[] | select(.head.sha == env.COMMIT and .head.repo.id != .base.repo.id) | .number' | paste -sd, -)
          echo "numbers=[$numbers]" >>"$GITHUB_OUTPUT"

  review:
    name: fs-review fork
    needs: find
    if: needs.find.outputs.numbers != '[]'
    strategy:
      fail-fast: false
      matrix:
        number: ${{ fromJSON(needs.find.outputs.numbers) }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      issues: write
      checks: read
      pull-requests: write
      statuses: write
    # A newer job replaces a queued one, because each job reads the pull request's current state.
    concurrency:
      group: fs-review-${{ matrix.number }}-fork
    steps:
      - uses: OWNER/fs-review@v0.2.0
        with:
          number: ${{ matrix.number }}
          model: anthropic/claude-sonnet-5
          api-key: ${{ secrets.FS_REVIEW_API_KEY }}
          advisory: true # Keep the inputs the same as in fs-review.yml.
