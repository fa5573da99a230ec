//! Feeds one input to every parser that we wrote. The code is in `src/fuzzing.rs`.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| fs_review::fuzz(bytes));
