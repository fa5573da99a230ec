# The pipeline of the project that polls. Add no other jobs: the webhook and the schedule would start them too.
include:
  - local: .fs-review/gitlab-ci.yml # A copy of fs-review's gitlab-ci-component.yml.
    inputs:
      image: $FS_REVIEW_IMAGE
      model: anthropic/claude-sonnet-5
      projects: "" # The projects to review, separated by commas. Empty means this project.
      since: "2027-01-01T00:00:00Z"
      advisory: true # Remove this line to let it approve and request changes.

# Keep the time of the last poll in the cache, because a Developer's token cannot write a project's variables.
.fs-review:
  variables:
    FS_REVIEW_WATERMARK_DIR: watermarks
  cache:
    key: fs-review
    paths: [watermarks]
