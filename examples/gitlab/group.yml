# Reviews a whole group, with one job for each merge request that needs a review. Put it in a project with no other jobs.
# GitLab finds a component only on its own instance, so mirror fs-review there, as OWNER/fs-review.
include:
  - component: $CI_SERVER_FQDN/OWNER/fs-review/fs-review@v0.2.0
    inputs:
      model: anthropic/claude-sonnet-5
      group: YOUR-GROUP
      runs-in: child-pipeline
      max-reviews-per-poll: 50
      advisory: true
