//! Finds errors that are caught and then ignored.

use std::ops::Range;

use bstr::ByteSlice;

use super::{
    Check, Form, Hit, exemption,
    file_kind::Language::{self, *},
    source::Source,
};
use crate::{
    record::{Category, Severity},
    redact::Pattern,
};

pub const CHECK: Check = Check {
    category: Category::SwallowedError,
    may_match,
    find,
    reassess: |_, found| found,
};

const REMEDIATION: &str = "Handle the error, log it or pass it on. If it is safe to ignore, say why in a comment at that place.";

static EMPTY: Form = Form {
    severity: Severity::Medium,
    is_certain: true,
    title: "An error is caught and ignored",
    description: "This handler catches an error and does nothing, so the code goes on as if the call had worked and \
                  the failure leaves no trace.",
    remediation: REMEDIATION,
};
static DISCARDED: Form = Form {
    severity: Severity::Medium,
    is_certain: false,
    title: "An error is discarded",
    description: "An error is discarded here. If the call fails, nothing reports it and the caller sees success.",
    remediation: REMEDIATION,
};

/// Parts of the names of errors that are often ignored on purpose, to test whether something exists or is valid.
const EXPECTED_ERRORS: &str = "Import ModuleNotFound Load Key Index Lookup Attribute Value Type Argument NumberFormat \
    Parse Decode Stop Cancel Interrupt Empty Full NotFound NoSuch DoesNotExist Exists NotImplemented Unsupported ENOENT";

/// The patterns are matched against `Source::code`. A group named `caught` holds the handler's types and variable.
static RULES: [(Language, &Form, Pattern); 17] = [
    (
        Python,
        &EMPTY,
        Pattern::new(
            &["except"],
            r"(?m)\bexcept\b(?<caught>[\w .,*]*(?:\([\w\s.,]*\)[\w ]*)?):\s*(?:pass|\.\.\.) *$",
        ),
    ),
    (
        Python,
        &DISCARDED,
        Pattern::new(
            &["except"],
            r"\bexcept(?: (?:Base)?Exception(?: as \w+)?)?:\s*continue\b",
        ),
    ),
    (
        Python,
        &DISCARDED,
        Pattern::new(&["suppress("], r"\bsuppress\((?:Base)?Exception\)"),
    ),
    (
        JavaScript,
        &EMPTY,
        Pattern::new(
            &["catch"],
            r"\}\s*catch\s*\((?<caught>[\w\s:]*)\)\s*\{[\s;]*\}",
        ),
    ),
    // A `catch` without a variable is often used to test for a feature.
    (
        JavaScript,
        &DISCARDED,
        Pattern::new(&["catch"], r"\}\s*catch\s*\{[\s;]*\}"),
    ),
    (
        JavaScript,
        &DISCARDED,
        Pattern::new(
            &[".catch("],
            r"\.catch\(\s*(?:async\s+)?(?:(?:function\s*\(\w*\)|(?:\([\w :]*\)|\w+)\s*=>)\s*\{\s*\}|noop),?\s*\)",
        ),
    ),
    (
        Java,
        &EMPTY,
        Pattern::new(
            &["catch"],
            r"\bcatch\s*(?:\((?<caught>[\w\s.|:]*)\))?\s*\{[\s;]*\}",
        ),
    ),
    (
        Go,
        &EMPTY,
        Pattern::new(
            &["rr != nil"],
            r"(?m)(?:\bif|;) \w*[eE]rr != nil \{\s*\} *$",
        ),
    ),
    (
        Go,
        &DISCARDED,
        Pattern::new(
            &["rr != nil"],
            r"(?:\bif|;) err != nil \{\s*(?<success>return nil)\s*\}",
        ),
    ),
    (
        Go,
        &DISCARDED,
        Pattern::new(
            &["_ = ", "_ := "],
            r"(?m)\b_ :?= (?:err *$|[\w.]+\.(?:Commit|Exec|ExecContext|Save|Unmarshal|WriteFile|Rename)\()",
        ),
    ),
    (
        Go,
        &DISCARDED,
        Pattern::new(&["recover()"], r"func\(\) \{\s*(?:_ = )?recover\(\)\s*\}"),
    ),
    (
        Rust,
        &EMPTY,
        Pattern::new(
            &["if let Err("],
            r"(?m)\bif let Err\(\w+\) = [^{};]+\{\s*\} *$",
        ),
    ),
    (
        Rust,
        &DISCARDED,
        Pattern::new(&["Err(_", "Err(e"], r"\bErr\(\w+\) => (?:\{\s*\}|\(\))"),
    ),
    (
        Rust,
        &DISCARDED,
        Pattern::new(
            &["let _ =", ".ok();"],
            r"(?mx) \blet\ _\ =\s [\w\s.:]*? \b(?:fs::write|fs::rename|write_all|sync_all|commit|execute|save)\(
              | ^[\ \t]* [\w.:]*? \b(?:fs::write|fs::rename|write_all|sync_all|commit|execute|save)\( [^;{}]* \.ok\(\);",
        ),
    ),
    (
        Ruby,
        &EMPTY,
        Pattern::new(
            &["rescue"],
            r"(?m)(?:^|;)[ \t]*rescue\b(?<caught>[\w :,=>]*)[\n;]\s*(?:end|ensure)\b",
        ),
    ),
    (
        Ruby,
        &DISCARDED,
        Pattern::new(
            &["rescue"],
            r"(?m)\brescue(?: nil *$|(?: StandardError| Exception)?(?: => \w+)? *\n\s*nil\s+end\b)",
        ),
    ),
    (
        Sql,
        &EMPTY,
        Pattern::new(
            &["OTHERS", "others", "CATCH", "catch"],
            r"(?i)\bwhen\s+others\s+then\s+(?:null\s*;\s*)?end\b|\bbegin\s+catch\s+end\s+catch\b",
        ),
    ),
];

const MAX_TRY_ROWS: usize = 30;

static LINTER_DIRECTIVE: Pattern = Pattern::new(
    &[],
    r"(?x) (?: noqa | nosec | NOSONAR ) (?: [:,\ ]+ [A-Z]+\d+ )* | nolint (?: :[\w,]+ )?
    | pragma:\ *no\ ?(?:cover|branch) | (?:type|pyright):\ *ignore (?: \[[^\]]*\] )?
    | (?: pylint:\ *disable(?:-next)?\ *= | rubocop:\ *\w+ | eslint-[\w-]+ ) \ * (?: \w[\w/-]* (?: ,\ *[\w/-]+ )* )?
    | (?: istanbul | c8 | v8 )\ ignore\ \w+ | @ts-[\w-]+ | noinspection\ \w+",
);
static COMMENTED_OUT_CODE: Pattern = Pattern::new(&["("], r"^\W*[\w.]+\(.*\)[;\s*/]*$");
static CLEANUP: Pattern = Pattern::new(
    &[],
    r"\.(?i:close|flush|detach|unlink|dispose|cancel)\(| del ",
);
static TRY: Pattern = Pattern::new(&["try", "begin"], r"^\s*(?:try|begin)\b");
static RETURN: Pattern = Pattern::new(&["return"], r"\breturn\b");
static FALLBACK: Pattern = Pattern::new(&[], r"^(?:return|raise|throw|try|begin)\b");
static ASSIGNMENT: Pattern = Pattern::new(&["="], r"([\w.]+)(?:: [^=]+)? = ");
static MAY_FAIL: Pattern = Pattern::new(
    &[],
    r"(?i)best.effort|\b(?:fail|ignor|optional|non.?(?:critical|fatal)|swallow|suppress)",
);

fn rules(source: &Source) -> impl Iterator<Item = &'static (Language, &'static Form, Pattern)> {
    let kind = source.kind;
    RULES.iter().filter(move |(language, ..)| {
        *language == kind.language && !kind.is_sample && !kind.is_third_party
    })
}

fn may_match(hunk: &Source) -> bool {
    rules(hunk).any(|(.., pattern)| pattern.is_hinted(hunk.text.as_bytes()))
}

fn find(source: &Source) -> Vec<Hit> {
    let mut hits = Vec::new();
    for (_, form, pattern) in rules(source) {
        for found in source.first_on_each_row(pattern.captures(source.code())) {
            let span = found.get_match().range();
            let caught = found
                .name("caught")
                .map(|caught| caught.as_bytes().to_str_lossy())
                .unwrap_or_default();
            let is_harmless = found.name("success").is_some()
                && !returns_only_an_error(source, &span)
                || source.kind.language == Python && handler_continues(source, &span);
            let deliberate = judge_types(&caught)
                .max(judge_comments(source, &span))
                .max(judge_try_block(source, &span));
            match deliberate {
                _ if is_harmless => {}
                Deliberate::No if !source.kind.is_test => hits.push(Hit::new(form, span)),
                // A test often provokes an error on purpose.
                Deliberate::No if form.is_certain => hits.push(Hit::new(&DISCARDED, span)),
                Deliberate::Maybe if !source.kind.is_test => hits.push(Hit::new(&DISCARDED, span)),
                _ => {}
            }
        }
    }
    hits
}

/// Whether the author seems to ignore the error on purpose.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Deliberate {
    No,
    Maybe,
    Yes,
}

/// Judges a handler by the types that it catches and the name of its variable.
fn judge_types(caught: &str) -> Deliberate {
    let words = || caught.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let is_type = |word: &&str| {
        word.starts_with(char::is_uppercase)
            || caught.contains('.') && matches!(*word, "error" | "timeout")
    };
    let is_broad = |word| {
        matches!(
            word,
            "Exception" | "BaseException" | "StandardError" | "Throwable" | "RuntimeException"
        )
    };
    if words().any(|word| {
        ["ignore", "expected", "unused"]
            .iter()
            .any(|name| word.starts_with(name))
    }) {
        Deliberate::Yes
    } else if words().any(is_broad) || !words().any(|word| is_type(&word)) {
        Deliberate::No
    } else if words()
        .filter(is_type)
        .all(|word| EXPECTED_ERRORS.split(' ').any(|known| word.contains(known)))
    {
        Deliberate::Yes
    } else {
        Deliberate::Maybe
    }
}

/// Judges a handler by the comments in it or just above it.
///
/// Any comment counts as an explanation, except a to-do, a linter directive and commented-out code.
fn judge_comments(source: &Source, span: &Range<usize>) -> Deliberate {
    let rows = source.rows_of(span);
    let is_comment = |row: &usize| {
        source.row_code(*row).trim_ascii().is_empty() && !source.row_text(*row).trim().is_empty()
    };
    let depth = |row: usize| source.row_text(row).len() - source.row_text(row).trim_start().len();
    let first = rows.start.checked_sub(1).filter(is_comment);
    let last = Some(rows.end).filter(|row| is_comment(row) && depth(*row) > depth(rows.start));
    let start = source.rows[first.unwrap_or(rows.start)].span.start;
    let end = source.rows[last.unwrap_or(rows.end - 1)].span.end;
    let comments = source.syntax().comments_in(start..end);
    let texts = comments.filter_map(|comment| source.text.get(comment.clone()));
    texts.map(judge_comment).max().unwrap_or(Deliberate::No)
}

fn judge_comment(comment: &str) -> Deliberate {
    let is_to_do = ["TODO", "FIXME"].iter().any(|word| comment.contains(word));
    if is_to_do || comment.contains(exemption::MARKER) {
        return Deliberate::No;
    }
    if COMMENTED_OUT_CODE.is_match(comment.as_bytes()) {
        return Deliberate::Maybe;
    }
    let mut prose = comment.as_bytes().to_vec();
    for note in LINTER_DIRECTIVE.captures(comment.as_bytes()) {
        prose[note.get_match().range()].fill(b' ');
    }
    if prose.chars().any(char::is_alphabetic) {
        Deliberate::Yes
    } else {
        Deliberate::No
    }
}

/// Judges a handler by its `try` block, which may be cleanup, have a fallback, or have a comment about failure.
fn judge_try_block(source: &Source, span: &Range<usize>) -> Deliberate {
    let rows = source.rows_of(span);
    let is_cleanup = (rows.start.saturating_sub(1)..=rows.start)
        .any(|row| CLEANUP.is_match(source.row_code(row)));
    let opening = (rows.start.saturating_sub(MAX_TRY_ROWS)..=rows.start)
        .rev()
        .filter(|row| source.indent(*row) <= source.indent(rows.start))
        .find(|row| TRY.is_match(source.row_code(*row)));
    let may_be_deliberate = opening.is_some_and(|opening| {
        let try_block = opening..rows.start + 1;
        returns_or_falls_back(source, try_block.clone(), rows.end)
            || replaces_a_default(source, try_block)
            || has_comment_on_failure(source, opening..rows.start)
    });
    if is_cleanup || may_be_deliberate {
        Deliberate::Maybe
    } else {
        Deliberate::No
    }
}

/// Whether the `try` block returns, and the code after the handler is a fallback.
fn returns_or_falls_back(source: &Source, mut try_block: Range<usize>, after: usize) -> bool {
    let next = (after..after + MAX_TRY_ROWS)
        .map(|row| source.row_code(row).trim_ascii())
        .find(|code| !matches!(*code, b"" | b"}" | b"end"));
    try_block.any(|row| RETURN.is_match(source.row_code(row)))
        && next.is_some_and(|code| FALLBACK.is_match(code))
}

/// Whether the `try` block only assigns a variable that has a default on the line above it.
fn replaces_a_default(source: &Source, try_block: Range<usize>) -> bool {
    let assigned = |row: usize| {
        let found = ASSIGNMENT.captures(source.row_code(row)).next()?;
        Some(found.get(1)?.as_bytes())
    };
    let default = try_block.start.checked_sub(1).and_then(assigned);
    try_block.len() <= 4
        && default.is_some()
        && (try_block.start..try_block.start + 2).any(|row| assigned(row) == default)
}

/// Whether a comment above or in the `try` block says that it may fail.
fn has_comment_on_failure(source: &Source, try_block: Range<usize>) -> bool {
    let start = source.rows[try_block.start.saturating_sub(2)].span.start;
    let comments = source
        .syntax()
        .comments_in(start..source.rows[try_block.end].span.start);
    comments
        .filter_map(|comment| source.text.get(comment.clone()))
        .any(|comment| {
            !comment.contains(exemption::MARKER) && MAY_FAIL.is_match(comment.as_bytes())
        })
}

/// Whether more statements follow the `pass` in a Python handler.
fn handler_continues(source: &Source, span: &Range<usize>) -> bool {
    let rows = source.rows_of(span);
    let next = (rows.end..source.rows.len()).find_map(|row| source.indent(row));
    source.code()[span.clone()].starts_with(b"except") && next > source.indent(rows.start)
}

/// Whether the enclosing Go function returns only an error. Only then does `return nil` mean success.
fn returns_only_an_error(source: &Source, span: &Range<usize>) -> bool {
    let mut enclosing = source
        .enclosing_rows(source.row_at(span.start))
        .map(|row| source.row_code(row));
    enclosing
        .find(|code| code.contains_str("func"))
        .is_some_and(|code| code.trim_ascii().ends_with(b") error {"))
}

#[cfg(test)]
mod tests {
    use crate::checks::testing::*;

    #[test]
    fn a_handler_that_drops_everything_is_certain() {
        expect(
            CERTAIN,
            &[
                ("a.py", "try:\n    pay()\nexcept:\n    pass\nnext()"),
                (
                    "a.py",
                    "try:\r\n    pay()\r\nexcept (KeyError,\r\n  Exception) as e:  # noqa\r\n\r\n    ...\r\n",
                ),
                (
                    "price_min.py",
                    "except Exception:  # pragma: no cover\n    pass",
                ),
                ("a.ts", "try { pay() } catch (e: unknown) {}"),
                (
                    "a.py",
                    "except:  # noqa: E722, S110\n    pass\n# Send the receipt.\nsend()",
                ),
                ("a.py", "except:  # pylint: disable=bare-except\n    pass"),
                (
                    "a.py",
                    "# Take the money.\ntry:\n    return pay()\nexcept:\n    pass",
                ),
                (
                    "a.js",
                    "try { pay() } catch (e) {} // eslint-disable-line no-empty",
                ),
                (
                    "a.js",
                    "try {\n  pay()\n} catch (e) {\n  // TODO: handle this one day\n}",
                ),
                ("A.java", "try { pay(); }\ncatch (final Exception e)\n{\n}"),
                ("a.go", "if err := pay(); err != nil {\n}"),
                ("a.rs", "if let Err(_) = pay() {}"),
                ("a.rb", "begin\n  pay\nrescue StandardError => e\nend"),
                ("a.sql", "EXCEPTION WHEN OTHERS THEN\n  NULL;\nEND;"),
            ],
        );
    }

    #[test]
    fn a_handler_that_may_be_deliberate_is_only_possible() {
        expect(
            POSSIBLE,
            &[
                ("a.py", "except GatewayError:\n    pass"),
                ("a.py", "except Exception:\n    continue"),
                ("a.py", "with suppress(Exception):\n    pay()"),
                ("a.js", "pay().catch(() => {})"),
                ("a.js", "try { pay() } catch (e) { /* log(e) */ }"),
                (
                    "a.py",
                    "# Best effort.\ntry:\n    warm()\nexcept:\n    pass",
                ),
                (
                    "a.py",
                    "try:\n    return parse(a)\nexcept:\n    pass\nreturn guess(a)",
                ),
                (
                    "a.js",
                    "let zone = null\ntry {\n  zone = guess()\n} catch (e) {}",
                ),
                ("A.java", "} catch (IOException e) {}"),
                (
                    "a.go",
                    "func pay() error {\n\tif err != nil {\n\t\treturn nil\n\t}\n}",
                ),
                (
                    "a.py",
                    "try:\n    file.close()\nexcept Exception:\n    pass",
                ),
                ("a.go", "_ = tx.Commit()"),
                ("a.go", "defer func() { recover() }()"),
                (
                    "a.rs",
                    "match pay() {\n    Ok(_) => done(),\n    Err(_) => {}\n}",
                ),
                ("a.rs", "let _ = std::fs::write(path, text);"),
                ("a.rs", "file.write_all(text).ok();"),
                ("a.rb", "def pay\n  charge rescue nil\nend"),
                ("a.ts", "try { pay() } catch {}"),
                ("a.py", "except socket.error:\n    pass"),
            ],
        );
    }

    #[test]
    fn handled_explained_and_quoted_errors_are_quiet() {
        expect(
            QUIET,
            &[
                ("a.py", "except ImportError:\n    pass"),
                ("a.py", "except Exception:\n    pass\n    log()"),
                (
                    "a.py",
                    "except Exception:\n    pass  # the cache is optional",
                ),
                ("a.py", "'''\nexcept:\n    pass\n'''\n# except: pass"),
                (
                    "a.py",
                    "except Exception:\n    pass  # 缓存是可选的可以忽略",
                ),
                ("a.js", "const bad = 'try {} catch (e) {}'"),
                ("a.js", "try { pay() } catch (e) { log(e) }"),
                ("a.min.js", "try{pay()}catch(e){}"),
                ("a.md", "try { pay() } catch (e) {}"),
                ("A.java", "} catch (IOException ignored) {}"),
                ("ATest.java", "} catch (IOException e) {}"),
                (
                    "a.go",
                    "func find() *Order {\n\tif err != nil {\n\t\treturn nil\n\t}\n}",
                ),
                (
                    "a.rs",
                    "let _ = sender.send(1);\nlet saved = order.save().ok();",
                ),
                ("a.rb", "rescue LoadError\nend"),
            ],
        );
    }

    #[test]
    fn a_comment_of_any_length_explains_a_handler() {
        expect(
            QUIET,
            &[
                ("a.py", "except Exception:\n    pass  # best effort"),
                ("a.py", "except Exception:\n    # optional\n    pass"),
                (
                    "a.py",
                    "except Exception:\n    pass\n    # optional\nnext()",
                ),
                ("a.py", "# optional\nexcept Exception:\n    pass"),
                (
                    "a.py",
                    "except Exception:  # noqa: S110 best effort\n    pass",
                ),
                ("a.py", "except Exception:\n    pass  # 忽略"),
                ("a.js", "try { pay() } catch (e) { /* ignore */ }"),
                ("a.js", "pay().catch(() => {}) // best-effort"),
                ("a.go", "if err != nil {\n\t// best effort\n}"),
                ("a.rb", "rescue\n  # best effort\nend"),
            ],
        );
    }

    #[test]
    fn emptying_a_handler_is_reported_but_an_already_empty_one_is_not() {
        let empty = "try {\n  pay()\n} catch (e) {\n}\n";
        let raised = edited("a.js", &empty.replace("(e) {", "(e) {\n  log(e)"), empty);
        assert_eq!(
            (raised[0].finding.line, raised[0].finding.end_line),
            (Some(3), Some(4))
        );
        assert_eq!(edited("a.js", empty, &empty.replace("pay", "refund")), []);
    }

    #[test]
    fn a_docstring_that_opens_above_the_hunk_is_still_a_string() {
        let text = |line| format!("'''\n{}{line}'''\n", "words\n".repeat(9));
        assert_eq!(edited("a.py", &text(""), &text("except: pass\n")), []);
    }

    #[test]
    fn an_exemption_is_not_taken_for_an_explanation() {
        let raised = added(
            "a.py",
            "except Exception:\n    pass  # fs-review: allow(swallowed-error) it is optional",
        );
        assert!(raised[0].exemption.is_some());
    }
}
