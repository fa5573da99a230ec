//! Fetches another repository, in which a review can search for uses of the changed code.

use percent_encoding::percent_decode_str;
use secrecy::ExposeSecret;
use url::Url;

use crate::{
    error::{Misconfigured, Result},
    forge::Forge,
    git::{Remote, Repo, Tree},
    redact,
};

/// Fetches the default branch of another repository. Returns the repository's name, without any credentials in it, and
/// its files.
///
/// The forge's token is sent only for a project on that forge.
pub fn other_repo(name: &str, forge: Option<&dyn Forge>) -> Result<(String, Tree)> {
    let remote = match forge {
        _ if name.contains("://") || name.starts_with(['/', '.']) => {
            let url = std::fs::canonicalize(name)
                .map_or_else(|_| name.to_owned(), |path| path.display().to_string());
            split_credentials(url)
        }
        Some(forge) => {
            let own = forge.remote();
            let root = own
                .url
                .rsplit_once(forge.project())
                .map_or(own.url.as_str(), |(root, _)| root);
            Remote {
                url: format!("{root}{name}.git"),
                ..own
            }
        }
        None => {
            return Err(Misconfigured(format!(
                "a local review needs a URL or a path, not `{name}`"
            ))
            .into());
        }
    };
    let repo = Repo::temporary(None)?;
    let tree = repo.tree(&repo.fetch_tip(&remote, "HEAD")?);
    let shown_name = if name.contains("://") {
        remote.url
    } else {
        name.to_owned()
    };
    Ok((shown_name, tree))
}

/// Moves the credentials out of a URL, where they would be visible in git's arguments and in logs.
fn split_credentials(address: String) -> Remote {
    let has_login = |url: &Url| url.scheme().starts_with("http") && url.authority().contains('@');
    let Some(url) = Url::parse(&address).ok().filter(has_login) else {
        return Remote {
            url: address,
            login: None,
        };
    };
    let written = [url.username(), url.password().unwrap_or_default()];
    let [user, password] = written.map(|part| percent_decode_str(part).decode_utf8_lossy());
    let login = Remote::login(&user, &password);
    // Without a password, the user name is the token.
    for secret in [
        url.password().unwrap_or(url.username()),
        &password,
        login.expose_secret(),
    ] {
        redact::register(secret);
    }
    Remote {
        url: format!("{}{}", url.origin().ascii_serialization(), url.path()),
        login: Some(login),
    }
}
