//! Settings, patterns and issues as people type them.
