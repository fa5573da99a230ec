//! One-click suggestions, and text that must stay text in a comment.
