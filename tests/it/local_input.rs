//! What a local review compares, in the checkouts that people have.
