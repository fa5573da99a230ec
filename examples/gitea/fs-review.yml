name: fs-review

on:
  pull_request_target:
    types: [opened, reopened, synchronize, edited, labeled, review_requested]
  pull_request_review:
  issue_comment:
    types: [created]

jobs:
  review:
    if: ${{ !github.event.issue || github.event.issue.pull_request }}
    runs-on: ubuntu-latest # A label of your runner. On Forgejo it is often `docker`.
    timeout-minutes: 30
    container:
      image: ${{ vars.FS_REVIEW_IMAGE }}
    # The pull request's code is not checked out or run.
    steps:
      - run: fs-review run
        env:
          GITEA_TOKEN: ${{ secrets.FS_REVIEW_TOKEN }}
          GITHUB_TOKEN: ${{ github.token }}
          FS_REVIEW_MODEL: anthropic/claude-sonnet-5
          FS_REVIEW_API_KEY: ${{ secrets.FS_REVIEW_API_KEY }}
          FS_REVIEW_ADVISORY: "true" # Remove this line to let it approve and request changes.
