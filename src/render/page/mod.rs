//! Self-contained HTML pages: one shell, bar plots, and no script.

mod plot;

use minijinja::{AutoEscape, Environment, value::Serde};
pub use plot::{Bar, Plot, Tone};
use serde_json::Value;

use super::inert;

/// Renders a template that extends `shell`, and may import `plot`, `prose` and `tiles` from `parts`.
/// Every string in `data` is untrusted: it is masked and escaped.
pub fn page(template: &str, mut data: Value) -> String {
    make_plain(&mut data);
    match render(template, &data) {
        // As entities these look the same in a browser, and mean nothing to a CI runner that logs the page.
        Ok(html) => html.replace("::", ":&#58;").replace("##", "#&#35;") + "\n",
        Err(error) => format!(
            "This page could not be made, which is a bug in fs-review: {}\n",
            error.kind()
        ),
    }
}

fn render(template: &str, data: &Value) -> Result<String, minijinja::Error> {
    let mut templates = Environment::new();
    templates.set_auto_escape_callback(|_| AutoEscape::Html);
    templates.add_template("shell", include_str!("shell.html"))?;
    templates.add_template("style", include_str!("style.css"))?;
    templates.add_template("parts", include_str!("parts.html"))?;
    templates.render_str(template, Serde(data))
}

fn make_plain(value: &mut Value) {
    match value {
        Value::String(text) => *text = inert::plain(text),
        Value::Array(items) => items.iter_mut().for_each(make_plain),
        Value::Object(fields) => fields.values_mut().for_each(make_plain),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn prose_sets_paired_backticks_as_code_and_stays_text() {
        let prose = |text| {
            super::page(
                r#"{% from "parts" import prose %}{{ prose(text) }}"#,
                json!({ "text": text }),
            )
        };
        assert_eq!(
            prose("<b> `a<i>` c"),
            "&lt;b&gt; <code>a&lt;i&gt;</code> c\n"
        );
        assert_eq!(prose("one ` <b>"), "one ` &lt;b&gt;\n");
    }
}
