//! Classifies a file by its path, for the checks.

use crate::files::is_among;

const ARCHIVE_WORDS: &str = "old archive archived legacy obsolete";
const ROLLBACK_WORDS: &str = "down downgrade downgrades rollback rollbacks undo revert";
const TRANSLATION_EXTENSIONS: &str = "po pot ftl arb xlf xliff strings stringsdict xcstrings resx";
const TRANSLATION_FOLDERS: &str =
    "locale locales _locales i18n l10n intl lang langs languages translation translations";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Python,
    /// Includes TypeScript.
    JavaScript,
    Go,
    Rust,
    /// Includes Kotlin and C#, whose comments, strings and `catch` blocks are similar enough.
    Java,
    Ruby,
    Php,
    Elixir,
    Sql,
    Prose,
    Other,
}

/// The language and the role of a file, judged by its path.
#[derive(Clone, Copy, Debug)]
pub struct FileKind {
    pub language: Language,
    pub is_test: bool,
    /// Documentation, an example or a fixture.
    pub is_sample: bool,
    /// Vendored, bundled or minified code.
    pub is_third_party: bool,
    /// HTML or SVG.
    pub is_page: bool,
    /// Translated text that is not code.
    pub is_translation: bool,
    /// The path mentions migrations. The file may also be a migration tool's source, or an archived migration.
    pub is_migration: bool,
    /// The path is that of a migration which a tool will run.
    pub is_runnable_migration: bool,
    /// The file holds many migrations, and each change appends one.
    pub is_changelog: bool,
    /// The file undoes a migration.
    pub is_rollback: bool,
}

impl FileKind {
    pub fn of(path: &str) -> Self {
        let lower = path.to_ascii_lowercase();
        let (folders, name) = lower.rsplit_once('/').unwrap_or(("", &lower));
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        let is_under = |names: &str| folders.split('/').any(|folder| is_among(folder, names));
        let words: Vec<_> = stem.split(['.', '_', '-']).collect();
        let first = words.first().copied().unwrap_or_default();
        let last = words.last().copied().unwrap_or_default();
        let language = language_of(extension);
        let is_flyway =
            |letter| stem.contains("__") && first.strip_prefix(letter).is_some_and(is_number);
        let is_markup = is_among(extension, "xml yaml yml");
        let is_migration = lower.replace("immigrat", "").contains("migrat")
            || stem.contains("changelog") && (is_markup || language == Language::Sql)
            || is_under("alembic versions changelog flyway liquibase drizzle evolutions")
            || is_flyway('v')
            || language == Language::Sql && is_number(first);
        let last_folder = folders.rsplit('/').next().unwrap_or_default();
        let is_numbered = stem.contains(|letter: char| letter.is_ascii_digit())
            || last_folder.starts_with(|letter: char| letter.is_ascii_digit());
        let is_archived = folders.split('/').any(|folder| {
            let mut words = folder.split(['_', '-', '.']);
            !folder.starts_with(|letter: char| letter.is_ascii_digit())
                && folder.contains("migrat")
                && words.any(|word| is_among(word, ARCHIVE_WORDS))
        }) || is_among(last_folder, ARCHIVE_WORDS);
        // A numbered migration is named after what it does, so `0007_drop_ab_tests` is not a test.
        let is_numbered_migration =
            is_migration && (is_number(first) || is_flyway('v')) && language != Language::Go;
        let is_named_a_test = is_among(first, "test tests conftest")
            || is_among(last, "test tests spec cy")
            || ["Test.", "Tests.", "IT."]
                .iter()
                .any(|ending| path.contains(ending));
        Self {
            language,
            is_test: is_under("test tests __tests__ spec specs e2e cypress")
                || is_named_a_test && (!is_numbered_migration || stem.contains('.')),
            // `example` is not in the list, because it is a common part of Java package names.
            is_sample: language == Language::Prose
                || is_under("doc docs examples samples fixtures __fixtures__ testdata")
                || is_among(extension, "example sample"),
            is_third_party: is_under("node_modules dist .yarn")
                || is_among(last, "min bundle") && is_among(extension, "js mjs cjs css"),
            is_page: is_among(extension, "html htm svg"),
            is_migration,
            is_runnable_migration: is_migration
                && !is_archived
                && (is_numbered || is_markup || language == Language::Sql || stem == "migrations"),
            is_changelog: is_migration
                && (is_markup
                    || stem.contains("changelog")
                    || language != Language::Sql && !is_numbered),
            is_translation: is_among(extension, TRANSLATION_EXTENSIONS)
                || is_among(
                    extension,
                    "json json5 yml yaml xml toml ini properties csv txt",
                ) && (is_under(TRANSLATION_FOLDERS)
                    || is_among(first, "messages strings")
                    || last_folder.starts_with("values-")),
            // Outside SQL, a name such as `drop_thumbs_down` describes the migration and is not a rollback.
            is_rollback: is_among(last, ROLLBACK_WORDS)
                && (language == Language::Sql || words.len() == 1 || stem.contains('.'))
                || is_under(ROLLBACK_WORDS)
                || is_flyway('u'),
        }
    }
}

fn language_of(extension: &str) -> Language {
    match extension {
        "py" | "ipynb" => Language::Python,
        "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" | "vue" | "svelte" => {
            Language::JavaScript
        }
        "go" => Language::Go,
        "rs" => Language::Rust,
        "java" | "kt" | "cs" => Language::Java,
        "rb" | "rake" => Language::Ruby,
        "php" => Language::Php,
        "ex" | "exs" => Language::Elixir,
        "sql" | "psql" | "ddl" => Language::Sql,
        "md" | "mdx" | "markdown" | "rst" | "adoc" | "rdoc" | "po" => Language::Prose,
        _ => Language::Other,
    }
}

fn is_number(text: &str) -> bool {
    text.parse::<u64>().is_ok()
}
