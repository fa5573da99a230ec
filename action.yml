# Setup: docs/start/github.md. Inputs and outputs: docs/reference/inputs.md, which is generated from this file.
name: fs-review
description: Review a pull request with AI agents, and publish a verdict that can be a required check.
branding:
  icon: check-circle
  color: green

inputs:
  model:
    description: The model, as `PROVIDER/NAME`. A review needs one, except in mode `checks`.
  api-key:
    description: The API key for the model's provider.
  base-url:
    description: >-
      The API URL of the model's provider. Default: the provider's public API.
  fallback-model:
    description: The model to use when another model is unavailable.
  allowed-models:
    description: Other models that the repository's settings and agents may use.
  github-token:
    description: >-
      The token that reads the pull request and publishes the review. Default: the job's token.
  # `runs.env` cannot read `github.token`. This is a separate input so that we can detect whether github-token was set.
  job-token:
    description: For internal use. Do not set it.
    default: ${{ github.token }}
  advisory:
    description: >-
      If `true`, only comment and never approve, request changes or close. Default: from `.fs-review.yaml`.
  mode:
    description: >-
      The review mode: `agents`, `verified`, `single`, `triage`, `gate` or `checks`. Default: from
      `.fs-review.yaml`.
  severity-threshold:
    description: >-
      Hide findings below this severity: `info`, `low`, `medium`, `high` or `critical`. Default: from
      `.fs-review.yaml`.
  skip-authors:
    description: >-
      Skip the pull requests of these authors. Default: from `.fs-review.yaml`.
  max-cost:
    description: >-
      The cost limit in dollars for all reviews of one commit. 0 means no limit. Default: `2`.
  max-minutes:
    description: >-
      The time limit in minutes for one review. 0 means no limit. Default: `10`.
  max-reviews-per-day:
    description: >-
      The maximum number of reviews of one pull request in 24 hours. 0 means no limit. Default: `6`.
  max-replies-per-day:
    description: >-
      The maximum number of model replies on one pull request in 24 hours. 0 means no limit. Default: `20`.
  phase:
    description: >-
      Run only one phase: `begin`, `review`, `publish` or `withdraw`. Default: the whole job.
  result:
    description: >-
      The path of the result file in the workspace. Default: `review.json` for a single phase.
  ledger:
    description: The path of a JSONL file in the workspace. A line is appended for each review, decision or reply.
  number:
    description: The pull request's number, for a job that was not started by a pull request event.
  name:
    description: The name of this job, if several review the same pull request. Its status is `fs-review/NAME`.
  login:
    description: The login that publishes the reviews, if the review phase has the token of a different account.
  state-key:
    description: A secret that signs the state in the sticky comment.
  command:
    description: The command. Use `doctor` to check the setup without posting anything.
    default: run

outputs:
  action:
    description: >-
      The verdict: `approve`, `comment`, `request-changes`, `reject`, `failure` or `skipped`.
  complete:
    description: Whether the review is complete, as `true` or `false`.
  findings:
    description: The number of published findings.
  blocking:
    description: The number of findings that block.
  status:
    description: >-
      The commit status that was set: `pending`, `success`, `failure` or `error`.
  skipped:
    description: The reason why the review was skipped, if it was.
  review-due:
    description: After the `begin` phase, `true` if the `review` phase needs to run.
  comment-url:
    description: The URL of the sticky comment.
  result:
    description: The path of the result file, if one was written.

runs:
  using: docker
  # A release replaces this with its published image.
  image: Dockerfile
  args:
    - ${{ inputs.command }}
  # An omitted input is empty, which means unset. The runner ignores a line whose variable is set in the `env` of the
  # workflow, the job or the step. src/cli/actions.rs reads these lines to warn about that.
  env:
    FS_REVIEW_MODEL: ${{ inputs.model }}
    FS_REVIEW_API_KEY: ${{ inputs.api-key }}
    FS_REVIEW_BASE_URL: ${{ inputs.base-url }}
    FS_REVIEW_FALLBACK_MODEL: ${{ inputs.fallback-model }}
    FS_REVIEW_ALLOWED_MODELS: ${{ inputs.allowed-models }}
    GITHUB_TOKEN: ${{ inputs.github-token || inputs.job-token }}
    FS_REVIEW_ADVISORY: ${{ inputs.advisory }}
    FS_REVIEW_MODE: ${{ inputs.mode }}
    REVIEW_FINDING_SEVERITY_THRESHOLD: ${{ inputs.severity-threshold }}
    REVIEW_SKIP_AUTHORS: ${{ inputs.skip-authors }}
    FS_REVIEW_MAX_COST: ${{ inputs.max-cost }}
    FS_REVIEW_MAX_MINUTES: ${{ inputs.max-minutes }}
    FS_REVIEW_MAX_REVIEWS_PER_DAY: ${{ inputs.max-reviews-per-day }}
    FS_REVIEW_MAX_REPLIES_PER_DAY: ${{ inputs.max-replies-per-day }}
    FS_REVIEW_PHASE: ${{ inputs.phase }}
    FS_REVIEW_RESULT: ${{ inputs.result }}
    FS_REVIEW_LEDGER: ${{ inputs.ledger }}
    FS_REVIEW_NUMBER: ${{ inputs.number }}
    FS_REVIEW_NAME: ${{ inputs.name }}
    FS_REVIEW_LOGIN: ${{ inputs.login }}
    FS_REVIEW_STATE_KEY: ${{ inputs.state-key }}
