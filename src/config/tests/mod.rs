//! Tests that load rules from real git repositories.

mod agents;
mod manual;
mod remote;
mod settings;

use super::*;
use crate::git::testing::TestRepo;

async fn load_with(files: &[(&str, &str)], operator: &Overrides) -> Result<Rules, ConfigError> {
    let http = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()
        .unwrap();
    load(Some(&TestRepo::new().commit(files)), operator, Some(&http)).await
}

async fn rules(files: &[(&str, &str)]) -> Rules {
    load_with(files, &Overrides::default())
        .await
        .map_err(|error| error.to_string())
        .unwrap()
}

async fn error(files: &[(&str, &str)]) -> String {
    load_with(files, &Overrides::default())
        .await
        .map(drop)
        .unwrap_err()
        .to_string()
}
