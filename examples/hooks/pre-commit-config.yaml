  - repo: local
    hooks:
      - id: fs-review
        name: fs-review
        entry: fs-review local
        language: system
        pass_filenames: false
        always_run: true
        verbose: true
