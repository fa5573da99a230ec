//! Parses a project's CI file. It does no I/O.

use serde_json::{Map, Value};

/// The top-level keys that are not jobs.
const KEYWORDS: [&str; 11] = [
    "after_script",
    "before_script",
    "cache",
    "default",
    "image",
    "include",
    "services",
    "spec",
    "stages",
    "variables",
    "workflow",
];

/// Whether the file defines or includes any job besides fs-review's. True if it cannot be parsed.
pub fn has_own_jobs(text: &str) -> bool {
    let Ok(file) = serde_saphyr::from_str::<Map<String, Value>>(text) else {
        return true;
    };
    let is_own_job = |key: &String| {
        !KEYWORDS.contains(&key.as_str()) && !key.starts_with('.') && !key.starts_with("fs-review")
    };
    file.keys().any(is_own_job) || !includes(file.get("include")).iter().all(includes_us)
}

/// The entries under the key `include`, which holds a list or a single one.
pub fn includes(include: Option<&Value>) -> &[Value] {
    match include {
        Some(Value::Array(list)) => list,
        one => one.map(std::slice::from_ref).unwrap_or_default(),
    }
}

fn includes_us(include: &Value) -> bool {
    let sources = ["local", "component", "project", "remote"].map(|key| &include[key]);
    let mut sources = sources
        .into_iter()
        .chain([include])
        .filter_map(Value::as_str);
    sources.any(|source| source.contains("fs-review"))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(include_str!("../../../examples/gitlab/schedule.yml"), false)]
    #[case(include_str!("../../../examples/gitlab/group.yml"), false)]
    #[case("include: .fs-review/gitlab-ci.yml\r\nstages: [test]\r\n", false)]
    #[case("include: .fs-review/gitlab-ci.yml\ntest: { script: make }", true)]
    #[case("include: [.fs-review/gitlab-ci.yml, { template: Rust.yml }]", true)]
    #[case("include: { local: ci.yml, inputs: { tool: fs-review } }", true)]
    #[case("test: [", true)]
    fn only_a_file_with_nothing_but_the_component_has_no_jobs(
        #[case] text: &str,
        #[case] expected: bool,
    ) {
        assert_eq!(has_own_jobs(text), expected);
    }
}
