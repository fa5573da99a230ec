//! Tests of the public interface: the help, the generated reference pages, and the names that users rely on.

mod contract;
mod help;
mod reference;
mod sources;
