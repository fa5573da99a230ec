include:
  - local: .fs-review/gitlab-ci.yml # A copy of fs-review's gitlab-ci-component.yml.
    inputs:
      runs-in: another-project
      required: true
      # reviewer: LOGIN # Needed unless GitLab generated the name of the token's user.
