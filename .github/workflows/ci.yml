name: ci

on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions: {}

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      - run: .ci/run
      - run: .ci/run advisories

  # Builds the Action from its Dockerfile, as a user's job does before a release.
  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      issues: read
      checks: read
      pull-requests: read
      statuses: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - id: review
        uses: ./ # zizmor: ignore[self-repository] actionlint does not know `$/`.
        with:
          phase: review
          mode: checks
      - run: test -n "$ACTION" && jq --exit-status .version review.json
        env:
          ACTION: ${{ steps.review.outputs.action }}
