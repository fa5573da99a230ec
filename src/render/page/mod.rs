//! Renders self-contained HTML pages, with a shared layout, bar plots, and no scripts.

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
        // As entities, these look the same in a browser, and a CI runner that logs the page does not act on them.
        Ok(html) => html.replace("::", ":&#58;").replace("##", "#&#35;") + "\n",
        Err(error) => format!(
            "cannot render this page: {}\nhelp: this is a bug in fs-review; please report it\n",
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
    fn prose_shows_paired_backticks_as_code_and_escapes_html() {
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
