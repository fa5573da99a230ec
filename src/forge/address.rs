//! Parses the address of a pull request or a repository, and selects the server and the token for it.

use itertools::Itertools;
use secrecy::SecretString;
use url::Url;

use super::{ForgeError, Result, site::below};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Kind {
    GitHub,
    GitLab,
    Gitea,
}

/// The words in a host name that identify a forge.
pub const HOST_NAMES: [(&str, Kind); 5] = [
    ("gitea", Kind::Gitea),
    ("forgejo", Kind::Gitea),
    ("codeberg", Kind::Gitea),
    ("github", Kind::GitHub),
    ("gitlab", Kind::GitLab),
];

/// A server that the operator named, or that an address implies.
#[derive(Clone, Debug)]
pub struct Server {
    pub kind: Kind,
    pub web: Url,
    pub api: Url,
    pub token: Option<SecretString>,
}

#[derive(Debug)]
pub struct Address {
    pub server: Server,
    pub project: String,
    pub number: Option<u64>,
}

impl Server {
    /// Builds a server. A missing web or API address is derived from the other one. If both are missing, the forge's
    /// public service is used.
    pub fn new(kind: Kind, web: Option<Url>, api: Option<Url>) -> Result<Self> {
        let web = match (web, &api, kind) {
            (Some(web), _, _) => web,
            (None, Some(api), _) => web_root(api)?,
            (None, None, Kind::GitHub) => parse_url("https://github.com")?,
            (None, None, Kind::GitLab) => parse_url("https://gitlab.com")?,
            (None, None, Kind::Gitea) => parse_url("https://gitea.com")?,
        };
        let api = api.map_or_else(|| api_root(kind, &web), Ok)?;
        Ok(Self {
            kind,
            web,
            api,
            token: None,
        })
    }

    /// The segments of `url` after this server's prefix, if it is on this server.
    fn segments<'a>(&self, url: &'a Url) -> Option<Vec<&'a str>> {
        let path = segments(url);
        let prefix = segments(&self.web);
        let (start, rest) = path.split_at_checked(prefix.len())?;
        (url.origin() == self.web.origin() && start == prefix).then(|| rest.to_vec())
    }
}

impl Address {
    /// Parses a web or clone address. A server that is not in `known` gets no token.
    pub fn parse(text: &str, known: &[Server]) -> Result<Self> {
        let url = parse_url(&from_ssh(text.trim(), known))?;
        let unreadable = |why: &str| {
            ForgeError::Malformed(format!(
                "cannot use {url}: {why}\n\
                 help: give an address like https://github.com/OWNER/NAME/pull/7, \
                 https://gitlab.com/GROUP/NAME/-/merge_requests/7 or https://gitea.com/OWNER/NAME/pulls/7; name a \
                 server of your own in GH_HOST, GITLAB_HOST or GITEA_HOST, with its scheme and port"
            ))
        };
        let kind_in_path = kind_by_path(&segments(&url));
        let is_match = |server: &&Server| {
            kind_in_path.is_none_or(|kind| kind == server.kind) && server.segments(&url).is_some()
        };
        let server = match known.iter().find(is_match) {
            Some(server) => server.clone(),
            None => {
                let kind = kind_in_path
                    .or_else(|| kind_by_host(&url))
                    .ok_or_else(|| unreadable("could not determine which forge it is on"))?;
                Server::new(
                    kind,
                    Some(parse_url(&url.origin().ascii_serialization())?),
                    None,
                )?
            }
        };
        let path = server.segments(&url).unwrap_or_default();
        let (project, number) =
            split(server.kind, &path).ok_or_else(|| unreadable("it does not name a repository"))?;
        Ok(Self {
            server,
            project,
            number,
        })
    }
}

/// Parses an `http` or `https` address, and drops its user, password, query and fragment.
pub fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    let bare = url.and_then(|url| {
        Url::parse(&format!(
            "{}{}",
            url.origin().ascii_serialization(),
            url.path()
        ))
        .ok()
    });
    bare.ok_or_else(|| {
        let shown = text.rsplit('@').next().unwrap_or_default();
        ForgeError::Malformed(format!(
            "`{shown}` is not a URL\nhelp: give the whole address, starting with https://"
        ))
    })
}

/// Whether text is `owner/name`, with any subgroups, and so safe to put in a URL.
pub fn is_project(path: &str) -> bool {
    let allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_.+".contains(letter);
    path.contains('/')
        && path
            .split('/')
            .all(|name| !matches!(name, "" | "." | "..") && name.chars().all(allowed))
}

/// Turns an SSH address into a web address. A known server on its host supplies the scheme, the port and the prefix.
fn from_ssh(text: &str, known: &[Server]) -> String {
    let scp_like = || {
        text.split_once('@')?
            .1
            .split_once(':')
            .filter(|_| !text.contains("://"))
    };
    let ssh = || {
        text.strip_prefix("ssh://")?
            .split_once('@')?
            .1
            .split_once('/')
    };
    let Some((authority, path)) = scp_like().or_else(ssh) else {
        return text.to_owned();
    };
    let host = host_of(authority);
    match known.iter().find(|it| it.web.host_str() == Some(&host)) {
        Some(server) => below(&server.web, path),
        None => format!("https://{host}/{path}"),
    }
}

fn segments(url: &Url) -> Vec<&str> {
    url.path()
        .split('/')
        .filter(|segment| !segment.is_empty())
        .collect()
}

fn kind_by_path(path: &[&str]) -> Option<Kind> {
    match path {
        [_, _, "pull", number, ..] if number.parse::<u64>().is_ok() => Some(Kind::GitHub),
        [_, _, "pulls", number, ..] if number.parse::<u64>().is_ok() => Some(Kind::Gitea),
        [_, _, rest @ ..] if rest.contains(&"-") || rest.contains(&"merge_requests") => {
            Some(Kind::GitLab)
        }
        _ => None,
    }
}

fn kind_by_host(url: &Url) -> Option<Kind> {
    url.host_str()?.split('.').find_map(|label| {
        // "ghe" is not in `HOST_NAMES`, because it is part of many other words.
        let mut names = HOST_NAMES.into_iter().chain([("ghe", Kind::GitHub)]);
        names.find_map(|(name, kind)| (name == label).then_some(kind))
    })
}

/// Returns the host in a web or SSH address, in lower case.
pub fn host_of(address: &str) -> String {
    let rest = address.rsplit("://").next().unwrap_or_default();
    let authority = rest.split('/').next().unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default();
    host.split(':').next().unwrap_or_default().to_lowercase()
}

fn split(kind: Kind, path: &[&str]) -> Option<(String, Option<u64>)> {
    let length = match kind {
        Kind::GitHub | Kind::Gitea => 2,
        Kind::GitLab => path
            .iter()
            .take_while(|segment| !matches!(**segment, "-" | "merge_requests"))
            .count(),
    };
    let (project, rest) = path.split_at_checked(length)?;
    let project = project.iter().join("/").trim_end_matches(".git").to_owned();
    let number = match rest {
        ["pull" | "pulls" | "merge_requests", number, ..] | ["-", "merge_requests", number, ..] => {
            number.parse().ok()
        }
        _ => None,
    };
    is_project(&project).then_some((project, number))
}

fn api_root(kind: Kind, web: &Url) -> Result<Url> {
    let host = web.host_str().unwrap_or_default();
    let root = web.as_str().trim_end_matches('/');
    parse_url(&match kind {
        Kind::GitHub if is_hosted_github(host) => format!("https://api.{host}"),
        Kind::GitHub => format!("{root}/api/v3"),
        Kind::GitLab => format!("{root}/api/v4"),
        Kind::Gitea => format!("{root}/api/v1"),
    })
}

/// The web address of a server, given its web address or its API address.
pub fn web_root(api: &Url) -> Result<Url> {
    match api
        .host_str()
        .and_then(|host| host.strip_prefix("api."))
        .filter(|host| is_hosted_github(host))
    {
        Some(host) => parse_url(&format!("https://{host}")),
        None => parse_url(
            api.as_str()
                .trim_end_matches('/')
                .trim_end_matches("/api/v1")
                .trim_end_matches("/api/v3")
                .trim_end_matches("/api/v4"),
        ),
    }
}

fn is_hosted_github(host: &str) -> bool {
    host == "github.com" || host.ends_with(".ghe.com")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The API, the project, the number and whether a token is sent.
    fn read(text: &str) -> String {
        let server = |kind, api: Option<&str>| Server {
            token: Some("token".into()),
            ..Server::new(kind, None, api.map(|api| api.parse().unwrap())).unwrap()
        };
        let known = [
            server(Kind::GitHub, None),
            server(Kind::GitLab, Some("https://code.test/lab/api/v4")),
            server(Kind::Gitea, Some("http://tea.test:3000/git/api/v1")),
        ];
        match Address::parse(text, &known) {
            Ok(Address {
                server,
                project,
                number,
            }) => {
                format!(
                    "{} {project} {number:?} {}",
                    server.api,
                    server.token.is_some()
                )
            }
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn a_known_server_gets_its_token() {
        assert_eq!(
            read("https://github.com/a/b/pull/7/files?w=1#top"),
            "https://api.github.com/ a/b Some(7) true"
        );
        assert_eq!(
            read("git@github.com:a/b.git"),
            "https://api.github.com/ a/b None true"
        );
        assert_eq!(
            read("https://code.test/lab/a/b/c/-/merge_requests/7/diffs"),
            "https://code.test/lab/api/v4 a/b/c Some(7) true"
        );
    }

    #[test]
    fn an_ssh_address_leads_to_the_known_server_on_its_host() {
        for text in ["gitea@tea.test:a/b.git", "ssh://git@tea.test:2222/a/b.git"] {
            assert_eq!(read(text), "http://tea.test:3000/git/api/v1 a/b None true");
        }
        assert_eq!(
            read("git@code.test:a/b/c.git"),
            "https://code.test/lab/api/v4 a/b/c None true"
        );
    }

    #[test]
    fn an_unknown_server_gets_no_token() {
        assert_eq!(
            read("http://tea.test:3001/a/b/pulls/7/files"),
            "http://tea.test:3001/api/v1 a/b Some(7) false"
        );
        assert_eq!(
            read("https://github.com.test/a/b/pull/7"),
            "https://github.com.test/api/v3 a/b Some(7) false"
        );
        assert_eq!(
            read("https://github.com@other.test/a/b/pull/7"),
            "https://other.test/api/v3 a/b Some(7) false"
        );
        assert_eq!(
            read("http://code.test/a/b/-/merge_requests/7"),
            "http://code.test/api/v4 a/b Some(7) false"
        );
        assert_eq!(
            read("https://gitlab.com/a/b/c.git"),
            "https://gitlab.com/api/v4 a/b/c None false"
        );
    }

    #[test]
    fn a_bad_address_is_explained_without_its_password() {
        for text in [
            "",
            "7",
            "ftp://me:secret@host/a/b",
            "https://me:secret@other.test/a/b",
            "https://github.com/a",
        ] {
            assert!(
                read(text).contains("\nhelp: ") && !read(text).contains("secret"),
                "{text}"
            );
        }
    }
}
