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
      - uses: Swatinem/rust-cache@6323deb102c322ba6fcbdcafc7e3dddab59af2b6 # v2.9.2
        with:
          # Pull requests read the cache of main, and add none of their own.
          save-if: ${{ github.ref == 'refs/heads/main' }}
      - run: .ci/run
        env:
          # The cache would keep only parts of the linters if they were under target/.
          CI_TOOLS_DIR: ${{ runner.temp }}/ci-tools
      - run: .ci/run advisories
        env:
          CI_TOOLS_DIR: ${{ runner.temp }}/ci-tools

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
