//! Finds a file's language and module name from its path.

use crate::files::{Class, CredentialsFormat, file_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    Rust,
    Python,
    JavaScript,
    TypeScript,
    Tsx,
    Go,
    Java,
    Ruby,
    C,
    Cpp,
    CSharp,
    Php,
    Kotlin,
}

/// How a file is searched for symbols.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FileKind {
    Parsed(Language),
    /// Code in a language that we have no grammar for.
    Other,
    /// Settings and schemas, whose keys other files refer to.
    Data,
    Prose,
    /// Generated, binary, data or credentials files, which are never searched.
    Unsearched,
}

impl FileKind {
    pub fn of(path: &str) -> Self {
        let name = file_name(path);
        let is_searched = match Class::by_name(path) {
            None | Some(Class::Source | Class::Notebook) => CredentialsFormat::of(path).is_none(),
            Some(_) => false,
        };
        if !is_searched {
            return Self::Unsearched;
        }
        Self::Parsed(
            match name
                .rsplit('.')
                .next()
                .unwrap_or(name)
                .to_ascii_lowercase()
                .as_str()
            {
                "rs" => Language::Rust,
                "py" | "pyi" | "ipynb" => Language::Python,
                "js" | "jsx" | "mjs" | "cjs" => Language::JavaScript,
                "ts" | "mts" | "cts" => Language::TypeScript,
                "tsx" => Language::Tsx,
                "go" => Language::Go,
                "java" => Language::Java,
                "rb" | "rake" | "ru" | "gemspec" | "rakefile" => Language::Ruby,
                "c" => Language::C,
                // A `.h` may be C or C++, and the C++ grammar parses nearly all of C.
                "h" | "cc" | "cpp" | "cxx" | "hh" | "hpp" | "hxx" => Language::Cpp,
                "cs" => Language::CSharp,
                "php" => Language::Php,
                "kt" | "kts" => Language::Kotlin,
                "json" | "yaml" | "yml" | "toml" | "ini" | "cfg" | "properties" | "proto"
                | "graphql" | "gql" => {
                    return Self::Data;
                }
                "md" | "mdx" | "markdown" | "rst" | "adoc" | "rdoc" | "txt" | "readme"
                | "license" | "changes" | "changelog" => return Self::Prose,
                _ => return Self::Other,
            },
        )
    }

    pub fn is_code(self) -> bool {
        matches!(self, Self::Parsed(_) | Self::Other)
    }

    /// Whether code of one kind can refer directly to code of the other.
    pub fn links_with(self, other: Self) -> bool {
        match (self, other) {
            (Self::Parsed(one), Self::Parsed(other)) => one.family() == other.family(),
            _ => self.is_code() && other.is_code(),
        }
    }

    /// Whether files in one folder see each other's names without an import.
    pub fn shares_folder(self) -> bool {
        matches!(self, Self::Parsed(Language::Go | Language::Kotlin))
    }
}

impl Language {
    pub fn grammar(self) -> tree_sitter::Language {
        match self {
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::Java => tree_sitter_java::LANGUAGE,
            Self::Ruby => tree_sitter_ruby::LANGUAGE,
            Self::C => tree_sitter_c::LANGUAGE,
            Self::Cpp => tree_sitter_cpp::LANGUAGE,
            Self::CSharp => tree_sitter_c_sharp::LANGUAGE,
            Self::Php => tree_sitter_php::LANGUAGE_PHP,
            Self::Kotlin => tree_sitter_kotlin_ng::LANGUAGE,
        }
        .into()
    }

    /// The language that represents a group whose code can refer to each other's names, such as C for C and C++.
    pub fn family(self) -> Self {
        match self {
            Self::TypeScript | Self::Tsx => Self::JavaScript,
            Self::Cpp => Self::C,
            Self::Kotlin => Self::Java,
            other => other,
        }
    }
}

pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The name by which other files import this one. Empty if the path does not show it.
pub fn module_name(path: &str) -> &str {
    let stem = file_name(path).split('.').next().unwrap_or_default();
    if path.ends_with(".go") || matches!(stem, "mod" | "lib" | "index" | "__init__") {
        return folder_of(path)
            .rsplit('/')
            .find(|folder| *folder != "src")
            .unwrap_or_default();
    }
    stem
}
