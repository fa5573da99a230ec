# fs-review for GitLab CI. GITLAB_TOKEN and FS_REVIEW_API_KEY are masked CI/CD variables, never inputs.
spec:
  inputs:
    image:
      description: An image built from fs-review's Dockerfile.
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
    runs-in:
      description: The schedule's job, a child job for each merge request, or the author's own merge request pipeline.
      options: [schedule, child-pipeline, merge-request]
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
      description: The stage of the jobs that review. They do not wait for earlier stages.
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
    - if: '"$[[ inputs.runs-in ]]" == "schedule" && $CI_PIPELINE_SOURCE == "schedule"'

fs-review-find:
  extends: .fs-review
  resource_group: fs-review-poll
  script:
    - fs-review poll --max-reviews-per-poll $[[ inputs.max-reviews-per-poll ]] --emit-pipeline fs-review-jobs.yml
  artifacts:
    paths: [fs-review-jobs.yml]
    expire_in: 1 day
  rules:
    - if: '"$[[ inputs.runs-in ]]" == "child-pipeline" && $CI_PIPELINE_SOURCE == "schedule"'

fs-review-jobs:
  stage: $[[ inputs.stage ]]
  needs: [fs-review-find]
  trigger:
    include:
      - artifact: fs-review-jobs.yml
        job: fs-review-find
  rules:
    - if: '"$[[ inputs.runs-in ]]" == "child-pipeline" && $CI_PIPELINE_SOURCE == "schedule"'

fs-review-run:
  extends: .fs-review
  resource_group: fs-review-$CI_MERGE_REQUEST_IID
  script:
    - fs-review run
  allow_failure: $[[ inputs.advisory ]]
  rules:
    - if: $CI_MERGE_REQUEST_EVENT_TYPE == "merge_train"
      when: never
    - if: '"$[[ inputs.runs-in ]]" == "merge-request" && $CI_PIPELINE_SOURCE == "merge_request_event"'

# GitLab does not wait for a status that it has never seen. This job blocks the pipeline until the status of the same
# name takes its place. In `.post` it never makes a pipeline by itself, which could stand in for the project's own.
fs-review:
  stage: .post
  inherit:
    default: [tags]
  variables:
    GIT_STRATEGY: none
  script:
    - echo "Only a review settles this job. Comment /fs-review to ask for one."
    - exit 1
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
