# fs-review reads this file from the target branch, so an edit applies after it is merged.
# Every setting is in fs-review's docs/reference/settings.md.

# agents, verified, single, triage, gate or checks
mode: agents

# low-risk approves only a small change that touches nothing sensitive. Any other clean change gets a green status, but
# no approval. The other values are always and never.
approve: low-risk

# true closes a pull request whose approach cannot be fixed. false requests changes and leaves it open.
close_rejected: false

# Globs of files that are not reviewed. Lockfiles, generated and vendored files are left out already.
ignore: []

# Short rules for some paths:
# rules:
#   - paths: ["src/billing/**"]
#     rule: Amounts are integer cents.
