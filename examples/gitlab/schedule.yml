# Add a pipeline schedule on the default branch, and the masked, protected variables GITLAB_TOKEN and FS_REVIEW_API_KEY.
include:
  - local: .fs-review/gitlab-ci.yml # A copy of fs-review's gitlab-ci-component.yml.
    inputs:
      image: $FS_REVIEW_IMAGE
      model: anthropic/claude-sonnet-5
      since: "2027-01-01T00:00:00Z"
      advisory: true # Put `required: true` in its place to make the review a condition of merging.
