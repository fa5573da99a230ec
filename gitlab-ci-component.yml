# fs-review for GitLab CI. GITLAB_TOKEN and FS_REVIEW_API_KEY are masked CI/CD variables, never inputs.
spec:
  inputs:
    image:
      description: The image of a release of fs-review.
      default: $FS_REVIEW_IMAGE
    model:
      description: The model, as PROVIDER/NAME.
      default: ""
    base-url:
      description: The provider's address, if it is not the usual one.
      default: ""
    mode:
      description: Unset, the repository's settings decide.
      options: ["", agents, verified, single, triage, gate, checks]
      default: ""
    advisory:
      description: With true, never approve, request changes or close. With false, the repository's settings decide.
      type: boolean
      default: false
    required:
      description: Block the pipeline of a pushed commit until its verdict exists. It does nothing with advisory.
      type: boolean
      default: false
    reviewer:
      description: With required, the login of the token's user. The default matches generated bot names.
      regex: ^[\w.*|-]+$
      default: project_*_bot*|group_*_bot*|service_account_*
    runs-in:
      description: The poll's job, a child job for each merge request, the author's own pipeline, or another project.
      options: [schedule, child-pipeline, merge-request, another-project]
      default: schedule
    since:
      description: A merge request that was never reviewed is due only for activity after this time.
      default: ""
    projects:
      description: The paths of the projects to poll, separated by commas. Unset, this project.
      default: ""
    group:
      description: Poll every project of this group.
      default: ""
    max-reviews-per-poll:
      description: The rest wait for the next poll. 0 is no limit.
      type: number
      default: 10
    stage:
      description: The stage of the poll's jobs. They do not wait for earlier stages.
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

# GitLab creates no pipeline from `.post` jobs alone. So these two only join the project's own, and never replace it.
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
    # A merge request that is opened later is judged by the pipeline that its branch already has.
    - if: $CI_COMMIT_BRANCH && $CI_COMMIT_BRANCH != $CI_DEFAULT_BRANCH && $CI_COMMIT_REF_PROTECTED != "true"
      when: manual
      allow_failure: false
