//! Endpoints that the gitlab crate lacks.

use std::{borrow::Cow, convert::Infallible};

use gitlab::api::{BodyError, Endpoint, FormParams};
use http::Method;

use crate::forge::transport::escaped;

pub struct Custom {
    method: Method,
    path: String,
    field: Option<(&'static str, String)>,
}

/// The same kind of result as the crate's builders return.
type Built = Result<Custom, Infallible>;

impl Endpoint for Custom {
    fn method(&self) -> Method {
        self.method.clone()
    }

    fn endpoint(&self) -> Cow<'static, str> {
        self.path.clone().into()
    }

    fn body(&self) -> Result<Option<(&'static str, Vec<u8>)>, BodyError> {
        let Some((name, value)) = &self.field else {
            return Ok(None);
        };
        let mut form = FormParams::default();
        form.push(*name, value);
        form.into_body()
    }
}

fn merge_request(project: &str, number: u64, rest: &str) -> String {
    format!(
        "projects/{}/merge_requests/{number}/{rest}",
        escaped(project)
    )
}

/// Lists a merge request's diff versions, newest first.
pub fn versions(project: &str, number: u64) -> Built {
    Ok(Custom {
        method: Method::GET,
        path: merge_request(project, number, "versions"),
        field: None,
    })
}

pub fn reply(project: &str, number: u64, discussion: &str, body: String) -> Built {
    let path = merge_request(
        project,
        number,
        &format!("discussions/{}/notes", escaped(discussion)),
    );
    Ok(Custom {
        method: Method::POST,
        path,
        field: Some(("body", body)),
    })
}

pub fn delete_note(project: &str, number: u64, note: u64) -> Built {
    Ok(Custom {
        method: Method::DELETE,
        path: merge_request(project, number, &format!("notes/{note}")),
        field: None,
    })
}

pub fn resolve(project: &str, number: u64, discussion: &str, resolved: bool) -> Built {
    let path = merge_request(
        project,
        number,
        &format!("discussions/{}", escaped(discussion)),
    );
    Ok(Custom {
        method: Method::PUT,
        path,
        field: Some(("resolved", resolved.to_string())),
    })
}

/// Lists the project's events after the day `after`, newest first.
pub fn events(project: &str, action: &str, after: chrono::NaiveDate) -> Built {
    let path = format!(
        "projects/{}/events?action={action}&after={after}&sort=desc",
        escaped(project)
    );
    Ok(Custom {
        method: Method::GET,
        path,
        field: None,
    })
}
