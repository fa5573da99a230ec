//! Counts the arguments that a function takes and that a call passes.

use tree_sitter::Node;

use super::{language::Language, node::text_of};

/// The range of argument counts that a function accepts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Arity {
    pub min: usize,
    pub max: usize,
}

impl Arity {
    pub fn accepts(self, arguments: usize) -> bool {
        (self.min..=self.max).contains(&arguments)
    }

    pub fn of(parameters: Node, language: Language, text: &str) -> Self {
        let mut arity = Self::default();
        for (position, parameter) in items(parameters).into_iter().enumerate() {
            let written = text_of(parameter, text);
            if position == 0 && is_receiver(parameter, written)
                || matches!(written, "void" | "*" | "/")
            {
                continue;
            }
            match parameter.kind() {
                "block_parameter" | "attribute_item" => {}
                // Kotlin keeps a parameter's modifiers and default beside it.
                _ if written == "vararg" => {
                    arity.min = 0;
                    arity.max = usize::MAX;
                }
                kind if language == Language::Kotlin && kind != "parameter" => {}
                _ if is_variadic(parameter, written) => arity.max = usize::MAX,
                _ => {
                    let names = parameter
                        .children_by_field_name("name", &mut parameter.walk())
                        .count()
                        .max(1);
                    arity.max = arity.max.saturating_add(names);
                    arity.min += if is_optional(parameter) { 0 } else { names };
                }
            }
        }
        if text_of(parameters, text).contains("...") {
            arity.max = usize::MAX;
        }
        arity
    }
}

/// Counts the arguments of a call. `None` if the call spreads a list.
pub fn count_arguments(arguments: Node, text: &str) -> Option<usize> {
    let given = items(arguments);
    let spreads = |argument: &Node| {
        let kind = argument.kind();
        let written = text_of(*argument, text);
        kind.contains("splat")
            || kind.contains("spread")
            || written.starts_with("...")
            || written.ends_with("...")
    };
    (!given.iter().any(spreads)).then(|| {
        given
            .iter()
            .filter(|argument| argument.kind() != "block_argument")
            .count()
    })
}

fn items(list: Node) -> Vec<Node> {
    list.named_children(&mut list.walk())
        .filter(|item| !item.is_extra())
        .collect()
}

fn is_receiver(parameter: Node, written: &str) -> bool {
    parameter.kind() == "self_parameter"
        || written.starts_with("this ")
        || matches!(written.split(':').next(), Some("self" | "cls" | "this"))
}

fn is_variadic(parameter: Node, written: &str) -> bool {
    written.starts_with('*') && parameter.kind() != "parameter_declaration"
        || written.starts_with("params ")
        || written.contains("...")
}

fn is_optional(parameter: Node) -> bool {
    parameter.kind().contains("optional")
        || parameter.child_by_field_name("value").is_some()
        || parameter
            .children(&mut parameter.walk())
            .any(|part| part.kind() == "=")
        || parameter
            .next_sibling()
            .is_some_and(|next| next.kind() == "=")
}
