//! Recognises settings, scripts, translations and manifests by their path. `redact` masks each in a different way.

use super::{
    Class,
    names::{file_name, has_extension, has_word, is_among},
};

pub const SETTINGS: &str = "cfg cnf conf config env hcl ini json json5 jsonc plist properties tfvars toml txt xml yaml yml";
const SCRIPTS: &str = "bash bat cmd mk service sh zsh";
const TEMPLATES: &str = "erb in j2 tpl";
const PROSE: &str = "adoc markdown md rst";
pub const EXAMPLE_WORDS: &str = "dist example sample template tmpl";
const TRANSLATION_FOLDERS: &str = "i18n intl l10n lang locale locales translations";

/// Whether the file holds settings, where an unquoted value is a literal and not a variable.
///
/// Prose counts too, because it often quotes settings.
pub fn is_settings(path: &str) -> bool {
    let name = file_name(path);
    let is_dotfile = name.starts_with(".env") || name.starts_with('.') && name.ends_with("rc");
    let mut extensions = name.rsplit('.').take(name.matches('.').count());
    let extension = extensions.find(|it| !is_among(it, EXAMPLE_WORDS) && !is_among(it, TEMPLATES));
    is_dotfile && Class::by_name(path).is_none()
        || extension.is_some_and(|it| is_among(it, SETTINGS) || is_among(it, PROSE))
}

/// Whether the file may hold shell commands and assignments. Any file without an extension may.
pub fn is_script(path: &str) -> bool {
    has_extension(path, SCRIPTS) || !file_name(path).contains('.') || has_word(path, "dockerfile")
}

/// Whether the file holds the translated text of a user interface, where `password` is a label.
pub fn is_translation(path: &str) -> bool {
    let is_language = |part: &str| {
        let code = part.split(['-', '_']).next().unwrap_or_default();
        code.len() == 2 && code != "db" && code.bytes().all(|byte| byte.is_ascii_lowercase())
    };
    let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
    let mut below = stem
        .split(['/', '.'])
        .skip_while(|part| !is_among(part, TRANSLATION_FOLDERS));
    below.any(is_language)
        || file_name(path).starts_with("messages") && has_extension(path, "properties")
}

/// Whether the file lists a package's dependencies and scripts.
pub fn is_manifest(path: &str) -> bool {
    is_among(file_name(path), "cargo.toml composer.json package.json")
}
