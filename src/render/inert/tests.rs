use rstest::rstest;

use super::*;
use crate::render::testing::{assert_inert, assert_no_commands, hostile_text};

#[rstest]
#[case("The loop stops at `len - 1`, so the last item is skipped.")]
#[case(
    "When a < b && b <= c, items[0] of a_list is 2 * 3, or 50%, at 10:30:00; mail ops@example.com."
)]
#[case("`Vec<String>` has no `@Override`, and ``a`b`` costs `$5` & more.")]
#[case("/api/users returns 500 for C:\\temp and std::fs::read.")]
#[case("Two cases:\n- `a | b`\n- c\n\n```rust\n// <b>@name</b>\nlet x = `y`;\n```")]
#[case("Voir https://example.com/~a/_b_%20?b=1&c=2#3 – naïve 👩‍💻, `<!-- a comment -->`")]
#[case("See https://example.com/a/b/issues/1, a.rs:12: x, a.rs:100:5 and actions/checkout@v4.")]
#[case(
    "Call f(`a@example.com`) on `https://example.com/a`, https://example.com/a_(b)#1 or `a[[1]]`."
)]
fn ordinary_text_is_unchanged(#[case] text: &str) {
    assert_eq!(markdown(text), text);
    assert_eq!(terminal(text), text);
}

#[rstest]
#[case("ask @team", "ask @&#8203;team")]
#[case("&#64;team", "&amp;#&#8203;64;team")]
#[case("<img src=x>", "&lt;img src=x>")]
#[case("![a](http://example.com/a)", "!&#91;a]&#40;http://example.com/a)")]
#[case("a\r\n/approve\n  /fs-dismiss 1", "a\n\\/approve\n  \\/fs-dismiss 1")]
#[case(
    "`<!-- fullsend:review-agent -->`",
    "`<\\!-- fullsend:review-agent -->`"
)]
#[case("```suggestion\nx", "```\nx\n```")]
#[case("http://a.b/`<b>`", "http://a.b/&#96;&lt;b>&#96;")]
#[case("$a `$ <b>`", "&#8203;\\$a `$ <b>`")]
#[case("Step #1 (!2), `#3`", "Step `#1` (`!2`), `#3`")]
#[case("a/b#1 GH-2 #3`c`", "a/b#&#8203;1 GH-&#8203;2 #&#8203;3`c`")]
#[case("__init__ takes *args", r"\_\_init\_\_ takes \*args")]
#[case("~bug %v1 &2 $3", r"\~bug \%v1 \&2 \$3")]
#[case(":smile: {+a+}", ":&#8203;smile: {&#8203;+a+}")]
fn active_markdown_is_escaped(#[case] text: &str, #[case] expected: &str) {
    assert_eq!(markdown(text), expected);
}

#[rstest]
#[case("a[[1, 2]]", "a&#91;&#8203;[1, 2]]")]
#[case("[[a.png]]: b", "&#91;&#8203;[a.png]]: b")]
#[case("a\n: b", "a\n&#58; b")]
#[case("[!NOTE]", "&#91;!NOTE]")]
#[case("a.rs:100: T::x: b", "a.rs:&#8203;100: T::&#8203;x: b")]
#[case("a/b@0123abc, [a/b@0123abc]", "a/b`@0123abc`, [a/b@&#8203;0123abc]")]
#[case(
    "Fixes: http://a.b//c/d/issues/1",
    "Fixes:&#8203; http://a.b//c/d/issues/1"
)]
#[case("fix `a b`http://a.b/pulls/1", "fix&#8203; `a b`http://a.b/pulls/1")]
#[case("fixes #  \n1 @  \nteam", "fixes # &#8203;  \n1 @ &#8203;  \nteam")]
#[case("http: `http://a.b @team `", "http&#58; `http://a.b @team `")]
#[case("ftp://a `http://a.b @team `", "ftp&#58;//a `http://a.b @team `")]
#[case("a`b@c.de @team `", "a&#96;b@c.de @&#8203;team &#96;")]
#[case("a@b.cd@team www.a.bc@team", "a@b.cd@&#8203;team www.a.bc@&#8203;team")]
#[case(
    "http://a.b/'#1' http://a.b/(c/d#1",
    "http://a.b/'#&#8203;1' http://a.b/(c/d#&#8203;1"
)]
fn syntax_that_only_gitea_acts_on_is_escaped(#[case] text: &str, #[case] expected: &str) {
    assert_eq!(markdown(text), expected);
}

#[test]
fn text_renders_as_it_was_written() {
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        " ", " ", "a", "é", "1", "*", "**", "_", "__", "~", "~~", "\\", "#", "#1", "!", "$", "%", "&", ":", ":b:", "<T>",
        "[", "]", "(", ")", "{", "}", "+", "-", ".", "^", "|", "&amp;",
    ];
    let options = Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_MATH
        | Options::ENABLE_TABLES
        | Options::ENABLE_FOOTNOTES
        | Options::ENABLE_WIKILINKS;
    let shorthand = pattern(r"[#!][0-9]|(^| ):b:");
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..5000 {
        let pieces = (0..random.usize(1..10)).map(|_| PIECES[random.usize(..PIECES.len())]);
        let text = format!("So {}", pieces.collect::<String>());
        let escaped = markdown(&text);
        let mut shown = String::new();
        for event in pulldown_cmark::TextMergeStream::new(Parser::new_ext(&escaped, options)) {
            match event {
                Event::Text(text) => {
                    assert!(!shorthand.is_match(&text), "{escaped}");
                    shown.push_str(&text);
                }
                Event::Code(code) => shown.push_str(&code),
                Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph) => {}
                other => panic!("{other:?} in {escaped}"),
            }
        }
        assert_eq!(shown.replace('\u{200b}', ""), text.trim(), "{escaped}");
    }
}

#[test]
fn a_log_gets_no_commands_or_control_characters() {
    assert_eq!(
        terminal(" ::error::x\na ##[group]\x1b[2J\u{202e}"),
        " \\::error::x\na ##\\[group]\\u{1b}[2J\\u{202e}"
    );
    assert_eq!(
        one_line("\n::set-output name=a::b\r\nnext"),
        "\\::set-output name=a::b next"
    );
}

#[test]
fn secrets_are_masked_before_they_are_clipped() {
    let secret = "render-test-operator-key-0123456789";
    redact::register(secret);
    for shown in [
        markdown(secret),
        terminal(secret),
        one_line(secret),
        line(secret, 30),
        code(secret),
        word(secret),
    ] {
        assert!(!shown.contains(&secret[..25]), "{shown}");
    }
    assert_eq!(exact_code_block("suggestion", secret), None);
}

#[test]
fn random_hostile_text_is_made_inert() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..4000 {
        let text = hostile_text(&mut random);
        assert_inert(&markdown(&text));
        assert_inert(&code_block(&text));
        assert_inert(&format!("{} {}", code(&text), line(&text, 40)));
        assert_inert(&format!(
            "| a | b |\n|-|-|\n| {} | {} |",
            cell(&line(&text, 99)),
            cell(&code(&text))
        ));
        assert_eq!(
            escape_commands(&escape_commands(&text)),
            escape_commands(&text)
        );
    }
}

#[test]
fn escaped_json_has_the_same_value_and_no_command() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..2000 {
        let text = format!(
            "{}\u{e0041}{}",
            hostile_text(&mut random),
            hostile_text(&mut random)
        );
        let shown = json(&serde_json::to_string(&text).unwrap());
        assert_no_commands(&shown);
        assert_eq!(serde_json::from_str::<String>(&shown).unwrap(), text);
    }
}
