//! Made-up secrets, built at run time so that no scanner finds one in this source.

pub fn random(length: usize, seed: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..length).map(|_| rng.alphanumeric()).collect()
}

pub fn github_token() -> String {
    format!("ghp_{}", random(36, 1))
}

pub fn armor(edge: &str, label: &str) -> String {
    format!("-----{edge} {label}-----")
}

pub fn private_key(full_lines: u64) -> String {
    let body: String = (0..full_lines)
        .map(|line| random(64, line) + "\n")
        .collect();
    format!(
        "{}\n{body}{}==\n{}\n",
        armor("BEGIN", "PRIVATE KEY"),
        random(10, 77),
        armor("END", "PRIVATE KEY")
    )
}
