- id: fs-review
  name: fs-review
  description: Review the staged change. pre-commit builds fs-review on first use.
  entry: fs-review local
  language: rust
  pass_filenames: false
  always_run: true
  verbose: true
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0

- id: fs-review-installed
  name: fs-review
  description: Review the staged change with the fs-review that is on PATH.
  entry: fs-review local
  language: system
  pass_filenames: false
  always_run: true
  verbose: true
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0
