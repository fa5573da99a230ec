//! The classes of file, and the names that belong to each. To add a kind of file, extend a table here.

use std::sync::LazyLock;

use super::names::{Names, has_extension, has_word, is_named_for_secrets, is_under};

/// What kind of file a changed file is. `target::classify` decides it from the name, the content and the attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Source,
    Notebook,
    Data,
    /// The recorded output of a test.
    Snapshot,
    /// An image, or another binary that is not executed.
    Binary,
    Executable,
    LfsPointer,
    Lockfile,
    Generated,
    Vendored,
}

/// The names of each class, in lower case: whole names, or `*` and an ending that starts with a dot.
const NAMES: [(Class, &str); 8] = [
    (
        Class::Source,
        "*.asm *.astro *.awk *.bash *.bat *.bazel *.bicep *.bzl *.c *.cc *.cjs *.clj *.cljc *.cljs *.cmake *.cmd *.cob \
         *.coffee *.cpp *.cr *.cs *.cshtml *.csproj *.css *.cts *.cu *.cxx *.d *.dart *.dockerfile *.ejs *.el *.elm *.erb \
         *.erl *.ex *.exs *.f90 *.feature *.fish *.fs *.fsx *.gd *.gemspec *.gleam *.glsl *.go *.gql *.gradle *.graphql \
         *.groovy *.h *.haml *.hbs *.heex *.hh *.hlsl *.hpp *.hrl *.hs *.htm *.html *.hxx *.j2 *.java *.jinja *.jl *.js \
         *.jsp *.jsx *.kt *.kts *.less *.liquid *.lisp *.lua *.m *.mjs *.mk *.ml *.mli *.mm *.mts *.nim *.nix *.pas *.php \
         *.pl *.pm *.prisma *.proto *.ps1 *.psm1 *.pug *.py *.pyi *.pyx *.r *.rake *.razor *.rb *.rego *.rs *.ru *.s \
         *.sass *.sbt *.scala *.scm *.scss *.sh *.slim *.sol *.sql *.sv *.svelte *.swift *.tcl *.tf *.thrift *.ts *.tsx \
         *.twig *.v *.vb *.vhd *.vim *.vue *.wgsl *.zig *.zsh \
         cargo.toml cmakelists.txt composer.json containerfile dockerfile gemfile go.mod jenkinsfile justfile makefile \
         package.json pipfile podfile pom.xml pyproject.toml rakefile requirements.txt tsconfig.json vagrantfile",
    ),
    (Class::Notebook, "*.ipynb"),
    (
        Class::Data,
        "*.anim *.arff *.asset *.csv *.dae *.data *.drawio *.dump *.dxf *.eml *.eps *.excalidraw *.fasta *.fastq *.geojson *.gltf *.gpx *.har \
         *.jsonl *.kml *.log *.lottie *.mtl *.ndjson *.pdb *.po *.pot *.prefab *.psv *.rtf *.srt *.svg *.topojson *.tsv \
         *.unity *.map *.tab *.ttl *.vcf *.vtt *.wkt *.xlf *.xliff",
    ),
    (
        Class::Snapshot,
        "*.ambr *.approved.json *.approved.txt *.golden *.snap *.snapshot *.storyshot *.verified.json *.verified.txt",
    ),
    (
        Class::Binary,
        "*.7z *.ai *.aiff *.arrow *.avi *.avif *.avro *.bin *.blend *.bmp *.br *.bz2 *.ckpt *.dat *.db *.dds *.der *.doc \
         *.docx *.eot *.exr *.fbx *.feather *.flac *.gguf *.gif *.glb *.gz *.h5 *.hdf5 *.heic *.icns *.ico *.iso *.jks \
         *.joblib *.jpeg *.jpg *.keystore *.lz4 *.m4a *.mkv *.mo *.mov *.mp3 *.mp4 *.npy *.npz *.obj *.odp *.ods *.odt \
         *.ogg *.onnx *.otf *.p12 *.parquet *.pb *.pdf *.pfx *.pickle *.pkl *.ply *.png *.ppt *.pptx *.psd *.pt *.pth \
         *.rar *.safetensors *.sqlite *.sqlite3 *.stl *.tar *.tflite *.tga *.tgz *.tif *.tiff *.ttc *.ttf *.wav *.webm \
         *.webp *.woff *.woff2 *.xls *.xlsx *.xz *.zip *.zst",
    ),
    (
        Class::Executable,
        "*.a *.aar *.apk *.appimage *.beam *.class *.deb *.dex *.dll *.dmg *.dylib *.ear *.egg *.exe *.gem *.jar *.ko \
         *.lib *.msi *.node *.nupkg *.o *.phar *.pyc *.pyd *.pyz *.rpm *.so *.war *.wasm *.whl",
    ),
    (
        Class::Lockfile,
        "*.lock *.lockfile .terraform.lock.hcl bun.lockb cartfile.resolved conda-lock.yml gems.locked go.sum go.work.sum \
         npm-shrinkwrap.json package-lock.json package.resolved packages.lock.json pnpm-lock.yaml pylock.toml",
    ),
    (
        Class::Generated,
        "*.css.map *.ts.map *.js.map *.min.css *.min.js *.mjs.map *.pb.cc *.pb.go *.pb.h",
    ),
];

/// Endings of generated files that do not start at a dot.
const GENERATED_ENDINGS: [&str; 3] = ["_pb2.py", "_pb2.pyi", "_pb2_grpc.py"];

/// Formats that hold settings or code as often as data. Such a file counts as data only in a data folder, or if it is
/// large.
const MAYBE_DATA: &str = "json xml txt";
const DATA_FOLDERS: &str =
    "__fixtures__ cassettes fixtures test-data test_data testdata vcr_cassettes";
const SNAPSHOT_FOLDERS: &str = "__snapshots__";

/// The names of vendor folders. Each comes with the files, relative to its parent, that show that a package manager
/// fills it.
const VENDOR_FOLDERS: [(&str, &str); 5] = [
    (
        "vendor",
        "go.mod composer.json Gemfile Cargo.toml vendor/modules.txt vendor/autoload.php",
    ),
    ("node_modules", "package.json"),
    ("bower_components", "bower.json"),
    ("Pods", "Podfile"),
    ("third_party", ""),
];

static TABLE: LazyLock<Names<Class>> = LazyLock::new(|| Names::new(&NAMES));

impl Class {
    /// The class of a file, judged by its path alone. `None` for settings, prose and unknown names.
    pub fn by_name(path: &str) -> Option<Self> {
        if GENERATED_ENDINGS.iter().any(|it| path.ends_with(it)) {
            return Some(Self::Generated);
        }
        if path.contains(".yarn/releases/") {
            return Some(Self::Executable);
        }
        TABLE.get(path).or_else(|| {
            let is_record = may_be_data(path) || has_extension(path, "yaml yml");
            if is_under(path, SNAPSHOT_FOLDERS) {
                Some(Self::Snapshot)
            } else {
                (is_record && is_under(path, DATA_FOLDERS)).then_some(Self::Data)
            }
        })
    }
}

/// Whether the name is that of source code. Such a file may be read even if git does not track it.
pub fn is_source_code(path: &str) -> bool {
    let is_dump = has_extension(path, "sql html htm") && has_word(path, "backup dump export");
    matches!(Class::by_name(path), Some(Class::Source | Class::Notebook))
        && !is_dump
        && !is_named_for_secrets(path)
}

/// Whether the format is one that holds data as often as settings.
pub fn may_be_data(path: &str) -> bool {
    has_extension(path, MAYBE_DATA)
}

/// Yields an item for each folder on the path that has the name of a vendor folder.
///
/// A top-level folder always counts as vendored, and yields `None`. A nested one yields paths, of which one must exist.
pub fn vendor_folders(path: &str) -> impl Iterator<Item = Option<Vec<String>>> {
    let starts = path.match_indices('/').map(|(slash, _)| slash + 1);
    [0].into_iter().chain(starts).filter_map(move |start| {
        let (parent, rest) = path.split_at(start);
        let (_, manifests) = VENDOR_FOLDERS.iter().find(|(folder, _)| {
            rest.strip_prefix(folder)
                .is_some_and(|rest| rest.starts_with('/'))
        })?;
        let beside = manifests.split_whitespace();
        Some((start > 0).then(|| beside.map(|name| format!("{parent}{name}")).collect()))
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("src/App.TSX", Some(Class::Source))]
    #[case("web/app.min.js", Some(Class::Generated))]
    #[case("api/shop_pb2.py", Some(Class::Generated))]
    #[case("web/package-lock.json", Some(Class::Lockfile))]
    #[case("fixtures/app/package.json", Some(Class::Source))]
    #[case("tests/fixtures/orders.json", Some(Class::Data))]
    #[case("tests/fixtures/build.py", Some(Class::Source))]
    #[case("a/__snapshots__/page.md", Some(Class::Snapshot))]
    #[case("gradle/wrapper/gradle-wrapper.jar", Some(Class::Executable))]
    #[case("config/app.json", None)]
    #[case("csv", None)]
    fn a_name_gives_a_class(#[case] path: &str, #[case] class: Option<Class>) {
        assert_eq!(Class::by_name(path), class);
    }

    #[test]
    fn only_names_of_code_are_source_code() {
        for path in [
            "a.py",
            "Makefile",
            "db/0007_refunds.sql",
            "backup.py",
            "export.ts",
        ] {
            assert!(is_source_code(path), "{path}");
        }
        for path in [
            ".env",
            "a.csv",
            "a.yaml",
            "notes.md",
            "prod-dump.sql",
            "my_secrets.py",
            "id",
        ] {
            assert!(!is_source_code(path), "{path}");
        }
    }
}
