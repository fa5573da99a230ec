//! How git reaches a server: its address, the login, the proxy and the trusted certificates.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use bstr::ByteSlice;
use secrecy::{ExposeSecret, SecretString};

const AUTHORITIES: &str = "authorities.pem";
/// The variable that passes the authorization header to git. An argument would be visible to other processes.
const HEADER_VARIABLE: &str = "FS_REVIEW_GIT_HEADER";

static NETWORK: OnceLock<Network> = OnceLock::new();

/// Where commits are fetched from.
#[derive(Clone, Debug)]
pub struct Remote {
    /// A URL, or the name of one of the repository's remotes.
    pub url: String,
    /// For Basic authentication, from [`Remote::login`].
    pub login: Option<SecretString>,
}

impl Remote {
    /// One of the checkout's remotes, reached with the user's own credentials.
    pub(super) fn named(name: &str) -> Self {
        Self {
            url: name.into(),
            login: None,
        }
    }

    /// Encodes a login for Basic authentication. This is also the form in which a server could echo it.
    pub fn login(user: &str, password: &str) -> SecretString {
        BASE64_STANDARD.encode(format!("{user}:{password}")).into()
    }

    /// Adds the options that go before `fetch`.
    pub(super) fn configure(&self, git: &mut Command) {
        git.args([
            "-c",
            "protocol.version=2",
            "-c",
            "http.lowSpeedLimit=100",
            "-c",
            "http.lowSpeedTime=60",
        ]);
        let Some(login) = &self.login else { return };
        let header = format!("http.{}.extraHeader", self.url);
        // After a redirect git would send the header to the new host.
        git.args([
            "-c",
            "http.followRedirects=false",
            "-c",
            "credential.helper=",
            "-c",
            &format!("{header}="),
        ])
        .arg(format!("--config-env={header}={HEADER_VARIABLE}"))
        .env(
            HEADER_VARIABLE,
            format!("Authorization: Basic {}", login.expose_secret()),
        );
    }
}

/// The settings that make git connect as our HTTP client does.
///
/// Every git command gets them, because in a partial clone any command may fetch.
#[derive(Debug)]
pub struct Network {
    pub ca_file: Option<PathBuf>,
    /// The value of `GIT_SSL_CAINFO`.
    pub own_ca_file: Option<PathBuf>,
    /// Git reads this variable only in lower case.
    pub http_proxy: Option<String>,
}

impl Network {
    /// Applies these settings to every repository that is opened from now on.
    pub fn install(self) {
        NETWORK.get_or_init(|| self);
    }

    /// Writes one file with our certificates and those that git already trusts. Git accepts only a single CA file.
    pub(super) fn write_authorities(scratch: &Path) -> io::Result<()> {
        let Some(Self {
            ca_file: Some(ours),
            own_ca_file,
            ..
        }) = NETWORK.get()
        else {
            return Ok(());
        };
        let configured = Command::new("git")
            .args(["config", "--type=path", "http.sslCAInfo"])
            .output();
        let configured = configured
            .ok()
            .and_then(|output| Some(output.stdout.trim().to_path().ok()?.to_owned()));
        let system = openssl_probe::probe().cert_file;
        let files = [
            system.as_ref(),
            configured.as_ref(),
            own_ca_file.as_ref(),
            Some(ours),
        ]
        .into_iter()
        .flatten();
        let texts = files
            .filter_map(|file| fs::read(file).ok())
            .map(|pem| pem.replace("\u{feff}", ""));
        fs::write(scratch.join(AUTHORITIES), bstr::join("\n", texts))
    }

    pub(super) fn configure(git: &mut Command, scratch: &Path) {
        let Some(network) = NETWORK.get() else { return };
        git.envs(network.http_proxy.iter().map(|proxy| ("http_proxy", proxy)));
        if network.ca_file.is_some() {
            let file = scratch.join(AUTHORITIES);
            // Unlike the variable, this setting lets a checkout keep its own CA file for its server.
            git.env_remove("GIT_SSL_CAINFO")
                .args(["-c", &format!("http.sslCAInfo={}", file.display())]);
            git.args(["-c", &format!("http.proxySSLCAInfo={}", file.display())]);
        }
    }
}
