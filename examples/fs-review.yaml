# fs-review reads this file from the target branch, so a change to it holds once it is merged.

# agents, verified, single, triage, gate or checks
mode: agents

# Globs of files that are not reviewed. Lockfiles, generated and vendored files are left out already.
ignore: []

# Short rules for some paths:
# rules:
#   - paths: ["src/billing/**"]
#     rule: Amounts are integer cents.
