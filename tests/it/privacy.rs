//! What may reach a model or a public comment.
