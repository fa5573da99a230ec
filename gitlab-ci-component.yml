# fs-review for GitLab CI. Set GITLAB_TOKEN and FS_REVIEW_API_KEY as masked CI/CD variables. They are not inputs.
# In fs-review's manual, see docs/start/gitlab.md for the setup and docs/reference/inputs.md for the inputs.
spec:
  inputs:
    image:
      description: >-
        The container image of an fs-review release. Default: the release's own image, or `$FS_REVIEW_IMAGE` in a copy
        from `init` or a branch.
      default: $FS_REVIEW_IMAGE
    model:
      description: The model, as `PROVIDER/NAME`. A review needs one, except in mode `checks`.
      default: ""
    base-url:
      description: >-
        The API URL of the model's provider. Default: the provider's public API.
      default: ""
    mode:
      description: >-
        The review mode: `agents`, `verified`, `single`, `triage`, `gate` or `checks`. Default: from
        `.fs-review.yaml`.
      options: ["", agents, verified, single, triage, gate, checks]
      default: ""
    advisory:
      description: >-
        If `true`, only comment and never approve, request changes or close. If `false`, `.fs-review.yaml` decides.
      type: boolean
      default: false
    required:
      description: >-
        If `true`, add the hold job, which blocks a pipeline until it has a verdict. It is ignored with `advisory`.
      type: boolean
      default: false
    reviewer:
      description: >-
        With `required`, the login of the token's user, as a shell pattern. Default: any bot name that GitLab
        generates.
      regex: ^[\w.*|-]+$
      default: project_*_bot*|group_*_bot*|service_account_*
    runs-in:
      description: >-
        Where reviews run: `schedule` (in the poll's job), `child-pipeline` (one job for each merge request),
        `merge-request` (in the author's pipeline) or `another-project` (not in this project).
      options: [schedule, child-pipeline, merge-request, another-project]
      default: schedule
    since:
      description: >-
        Ignore merge requests that were never reviewed and have no activity after this time. Default: a day before the
        first poll.
      default: ""
    projects:
      description: >-
        The paths of the projects to poll, separated by commas. Default: this project.
      default: ""
    group:
      description: Poll every project of this group and its subgroups.
      default: ""
    max-reviews-per-poll:
      description: >-
        The maximum number of reviews that one poll starts. The rest wait for the next poll. 0 means no limit.
      type: number
      default: 10
    stage:
      description: >-
        The stage of the poll's jobs. It must be one of the pipeline's `stages`. The jobs do not wait for earlier
        stages.
      default: test
---
.fs-review:
  stage: $[[ inputs.stage ]]
  needs: []
  image:
    name: $[[ inputs.image ]]
    entrypoint: [""]
  inherit:
    default: [tags]
  variables:
    GIT_STRATEGY: none
    FS_REVIEW_MODEL: "$[[ inputs.model ]]"
    FS_REVIEW_BASE_URL: "$[[ inputs.base-url ]]"
    FS_REVIEW_MODE: "$[[ inputs.mode ]]"
    FS_REVIEW_SINCE: "$[[ inputs.since ]]"
    FS_REVIEW_PROJECTS: "$[[ inputs.projects ]]"
    FS_REVIEW_GROUP: "$[[ inputs.group ]]"
  before_script:
    - if $[[ inputs.advisory ]]; then export FS_REVIEW_ADVISORY=true; fi

fs-review-poll:
  extends: .fs-review
  resource_group: fs-review-poll
  script:
    - fs-review poll --max-reviews-per-poll $[[ inputs.max-reviews-per-poll ]]
  rules:
    - if: '"$[[ inputs.runs-in ]]" != "schedule"'
      when: never
    - if: $CI_PIPELINE_SOURCE == "schedule"
    - if: $CI_PIPELINE_SOURCE == "trigger" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

fs-review-find:
  extends: .fs-review
  resource_group: fs-review-poll
  script:
    - fs-review poll --max-reviews-per-poll $[[ inputs.max-reviews-per-poll ]] --emit-pipeline fs-review-jobs.yml
  artifacts:
    paths: [fs-review-jobs.yml]
    expire_in: 1 day
  rules:
    - if: '"$[[ inputs.runs-in ]]" != "child-pipeline"'
      when: never
    - if: $CI_PIPELINE_SOURCE == "schedule"
    - if: $CI_PIPELINE_SOURCE == "trigger" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

fs-review-jobs:
  stage: $[[ inputs.stage ]]
  needs: [fs-review-find]
  trigger:
    include:
      - artifact: fs-review-jobs.yml
        job: fs-review-find
  rules:
    - if: '"$[[ inputs.runs-in ]]" != "child-pipeline"'
      when: never
    - if: $CI_PIPELINE_SOURCE == "schedule"
    - if: $CI_PIPELINE_SOURCE == "trigger" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

# GitLab creates no pipeline from `.post` jobs alone. So the next two jobs are added to the project's own pipeline, and
# never create one that replaces it.
fs-review-run:
  extends: .fs-review
  stage: .post
  resource_group: fs-review-$CI_COMMIT_REF_SLUG
  script:
    - fs-review run --codequality fs-review-codequality.json
  artifacts:
    when: always
    reports:
      codequality: fs-review-codequality.json
  allow_failure: $[[ inputs.advisory ]]
  rules:
    - if: '"$[[ inputs.runs-in ]]" != "merge-request" || $CI_MERGE_REQUEST_EVENT_TYPE == "merge_train"'
      when: never
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" || $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS

# GitLab does not wait for a status that it has never seen. This job blocks the pipeline until the reviewer has set its
# status there and started the job.
fs-review-hold:
  stage: .post
  needs: []
  inherit:
    default: [image, tags]
  variables:
    GIT_STRATEGY: none
  script:
    - |
      case "$GITLAB_USER_LOGIN" in
        $[[ inputs.reviewer ]]) echo "The status fs-review decides from here on." ;;
        *) echo "Only the reviewer can start this job, and $GITLAB_USER_LOGIN does not match the input reviewer."; exit 1 ;;
      esac
  rules:
    - if: '"$[[ inputs.required ]]" != "true" || "$[[ inputs.advisory ]]" == "true"'
      when: never
    - if: $CI_MERGE_REQUEST_EVENT_TYPE == "merge_train"
      when: never
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" || $CI_OPEN_MERGE_REQUESTS
      when: manual
      allow_failure: false
    # Hold branch pipelines too: a merge request that is opened later uses the pipeline that its branch already has.
    - if: $CI_COMMIT_BRANCH && $CI_COMMIT_BRANCH != $CI_DEFAULT_BRANCH && $CI_COMMIT_REF_PROTECTED != "true"
      when: manual
      allow_failure: false
