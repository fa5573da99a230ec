//! The `fs-review` program.

fn main() -> std::process::ExitCode {
    fs_review::main()
}
