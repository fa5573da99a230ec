//! Matches the logins in `skip_authors` and `gate.accounts`.

/// Returns whether `name`, from a list of accounts in the settings, matches `login`.
///
/// `NAME[bot]` and `app/NAME` (the form in GitHub's CLI) match only the bot. A plain name matches the person or the
/// bot, because GitHub's pages and GraphQL show a bot without its suffix.
pub fn names_login(name: &str, login: &str) -> bool {
    // GitHub shows its coding agent as `Copilot`.
    fn app(name: &str) -> &str {
        match name {
            "copilot" => "copilot-swe-agent",
            other => other,
        }
    }
    let name = name.trim().trim_start_matches('@').to_lowercase();
    let login = login.to_lowercase();
    let Some(bot) = login.strip_suffix("[bot]") else {
        return name == login;
    };
    let name = name.strip_prefix("app/").unwrap_or(&name);
    app(name.strip_suffix("[bot]").unwrap_or(name)) == app(bot)
}
