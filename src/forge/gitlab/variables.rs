//! Reads and writes the project's CI/CD variables. A poll stores its progress in one.

use gitlab::api::projects::variables::{
    CreateProjectVariable, ProjectVariable, UpdateProjectVariable,
};
use serde::Deserialize;

use super::GitLab;
use crate::forge::{Result, transport::found};

#[derive(Deserialize)]
struct Variable {
    value: Option<String>,
}

impl GitLab {
    /// Reads a variable. Needs the Maintainer role.
    pub async fn variable(&self, key: &str) -> Result<Option<String>> {
        let variable = ProjectVariable::builder()
            .project(self.id())
            .key(key)
            .build();
        let variable = found(
            self.call(&format!("read the variable {key}"), variable)?
                .json::<Variable>()
                .await,
        )?;
        Ok(variable.and_then(|variable| variable.value))
    }

    /// Updates or creates a variable. A new one is protected, which keeps it out of most jobs.
    pub async fn set_variable(&self, key: &str, value: &str) -> Result<()> {
        let action = format!("write the variable {key}");
        let update = UpdateProjectVariable::builder()
            .project(self.id())
            .key(key)
            .value(value)
            .build();
        if found(self.call(&action, update)?.send().await)?.is_some() {
            return Ok(());
        }
        let create = CreateProjectVariable::builder()
            .project(self.id())
            .key(key)
            .value(value)
            .protected(true)
            .build();
        self.call(&action, create)?.send().await
    }
}
