name: fs-review
description: Review a pull request with AI agents, and publish a verdict that is fit to be a required check.
branding:
  icon: check-circle
  color: green

inputs:
  model:
    description: The model, as PROVIDER/NAME.
  api-key:
    description: The key of that model's provider.
  base-url:
    description: The provider's address, if it is not the usual one.
  fallback-model:
    description: The model that answers during an outage.
  allowed-models:
    description: Other models that the repository's settings may ask for.
  github-token:
    description: The token that reads the pull request and publishes the review. Unset, the job's own.
  # `runs.env` cannot see `github.token`. As the default of github-token, it could not be told from a given value.
  job-token:
    description: For the Action's own use. Leave it out.
    default: ${{ github.token }}
  advisory:
    description: With true, never approve, request changes or close. Unset, the repository's settings decide.
  mode:
    description: agents, verified, single, triage, gate or checks. Unset, the repository's settings decide.
  severity-threshold:
    description: Withhold findings below info, low, medium, high or critical.
  skip-authors:
    description: Logins whose pull requests are skipped.
  max-cost:
    description: Dollars for one commit. Unset is 2, and 0 is no limit.
  max-minutes:
    description: Minutes for one review. Unset is 10, and 0 is no limit.
  max-reviews-per-day:
    description: Reviews of one pull request in 24 hours. Unset is 6, and 0 is no limit.
  max-replies-per-day:
    description: Comments on one pull request that a model answers in 24 hours. Unset is 20, and 0 is no limit.
  phase:
    description: begin, review, publish or withdraw. Unset, the whole job runs.
  result:
    description: The result file, in the workspace. Unset, a single phase uses review.json.
  ledger:
    description: A JSONL file in the workspace that gains a line for each review, decision or reply.
  number:
    description: The pull request, in a job that no pull request's event started.
  name:
    description: Keeps this job apart from another on the same pull request. Its status is fs-review/NAME.
  login:
    description: The login that publishes, for a review phase that has another's token.
  state-key:
    description: A secret that signs the state in the sticky comment.
  command:
    description: run, or doctor to try the setup and post nothing.
    default: run

outputs:
  action:
    description: approve, comment, request-changes, reject, failure or skipped.
  complete:
    description: true if the review finished.
  findings:
    description: How many findings were published.
  blocking:
    description: How many of them block.
  status:
    description: The commit status that was set, as pending, success, failure or error.
  skipped:
    description: Why nothing was reviewed.
  review-due:
    description: After the begin phase, true if the review phase has work to do.
  comment-url:
    description: The address of the sticky comment.
  result:
    description: The result file, if one was written.

runs:
  using: docker
  # A release's tag names its published image here instead.
  image: Dockerfile
  args:
    - ${{ inputs.command }}
  # An input that was left out arrives empty, which means unset. The runner drops a line whose variable is in the
  # `env` of the workflow, the job or the step. src/cli/actions.rs reads these lines to warn about that.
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
