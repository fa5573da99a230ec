//! Secrets in a change's commits, and the allowlists that a repository keeps.
