include:
  - local: .fs-review/gitlab-ci.yml # A copy of fs-review's gitlab-ci-component.yml.
    inputs:
      runs-in: another-project
      required: true
