//! Feeds arbitrary input to our own parsers. The code is in `src/fuzzing.rs`.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| fs_review::fuzz(bytes));
