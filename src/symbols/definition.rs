//! Recognises the syntax nodes that define a name. The grammars are so similar that one table covers them all.

use tree_sitter::Node;

use super::{arity::Arity, language::Language, node::text_of};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Definition {
    pub name: String,
    /// The type or module around it.
    pub owner: Option<String>,
    pub kind: Kind,
    /// The line of its name.
    pub line: u32,
    pub first_line: u32,
    pub last_line: u32,
    /// The text before its body or value, without whitespace.
    pub signature: String,
    pub arity: Option<Arity>,
    pub has_body: bool,
    /// Whether it is inside a function, so that no other file can refer to it.
    pub is_local: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    Function,
    Type,
    /// A constant, a variable, a field or an enum's member.
    #[default]
    Value,
    /// A route, a flag or the like, in quotes.
    Literal,
}

/// Whether this kind of node is a function, named or anonymous.
pub fn is_function(kind: &str) -> bool {
    matches!(
        kind,
        "function_item"
            | "function_definition"
            | "function_declaration"
            | "generator_function_declaration"
            | "method_definition"
            | "method_declaration"
            | "constructor_declaration"
            | "secondary_constructor"
            | "accessor_declaration"
            | "local_function_statement"
            | "method"
            | "singleton_method"
            | "arrow_function"
            | "function_expression"
            | "func_literal"
            | "lambda"
            | "lambda_expression"
            | "lambda_literal"
            | "anonymous_function"
    )
}

/// The names that a node defines: nearly always none or one.
pub fn defined_by<'t>(
    node: Node<'t>,
    kind: &str,
    language: Language,
    text: &str,
) -> Vec<(Kind, Node<'t>)> {
    let field = |name: &str| node.child_by_field_name(name);
    let all = |name: &str| -> Vec<Node<'t>> {
        node.children_by_field_name(name, &mut node.walk())
            .collect()
    };
    let one = |kind: Kind, name: Option<Node<'t>>| {
        Vec::from_iter(name.and_then(innermost_name).map(|name| (kind, name)))
    };
    let each = |kind: Kind, names: Vec<Node<'t>>| {
        names
            .into_iter()
            .flat_map(|name| one(kind, Some(name)))
            .collect()
    };
    let by_value = || {
        if value_of(node).is_some_and(|value| is_function(value.kind())) {
            Kind::Function
        } else {
            Kind::Value
        }
    };
    let is_c = language.family() == Language::C;
    match kind {
        "function_definition" if is_c => one(Kind::Function, field("declarator")),
        "declaration" | "field_declaration" if is_c => each(
            if parameters_of(node).is_some() {
                Kind::Function
            } else {
                Kind::Value
            },
            all("declarator"),
        ),
        "type_definition" => each(Kind::Type, all("declarator")),
        "struct_specifier" | "class_specifier" | "union_specifier" | "enum_specifier" => {
            one(Kind::Type, field("body").and(field("name")))
        }
        "function_expression" => Vec::new(),
        _ if is_function(kind) && kind != "accessor_declaration" => {
            one(Kind::Function, field("name"))
        }
        "function_signature_item"
        | "function_signature"
        | "method_signature"
        | "abstract_method_signature"
        | "method_elem"
        | "macro_definition"
        | "preproc_function_def"
        | "delegate_declaration"
        | "annotation_type_element_declaration"
        | "alias" => one(Kind::Function, field("name")),
        "struct_item"
        | "enum_item"
        | "union_item"
        | "trait_item"
        | "type_item"
        | "mod_item"
        | "class_definition"
        | "class_declaration"
        | "abstract_class_declaration"
        | "interface_declaration"
        | "enum_declaration"
        | "record_declaration"
        | "struct_declaration"
        | "trait_declaration"
        | "object_declaration"
        | "annotation_type_declaration"
        | "type_alias_declaration"
        | "alias_declaration"
        | "type_spec"
        | "class"
        | "module"
        | "internal_module"
        | "type_alias" => one(Kind::Type, field("name").or(field("type"))),
        "const_item"
        | "static_item"
        | "enum_variant"
        | "field_declaration"
        | "const_spec"
        | "var_spec"
        | "enum_constant"
        | "enumerator"
        | "enum_member_declaration"
        | "enum_case"
        | "enum_assignment"
        | "preproc_def"
        | "property_declaration"
        | "property_signature"
        | "property_element" => each(Kind::Value, all("name")),
        "enum_body" => each(Kind::Value, all("name")),
        "const_element" | "enum_entry" => one(Kind::Value, node.named_child(0)),
        "variable_declaration" | "class_parameter" if language == Language::Kotlin => one(
            Kind::Value,
            node.named_children(&mut node.walk())
                .find(|child| child.kind() == "identifier"),
        ),
        "variable_declarator" | "public_field_definition" | "field_definition" => {
            one(by_value(), field("name").or(field("property")))
        }
        "export_specifier" => one(Kind::Value, field("alias").or(field("name"))),
        "pair" if by_value() == Kind::Function => one(Kind::Function, field("key")),
        "assignment" if is_field_of_instance(node, text) => one(
            Kind::Value,
            field("left").and_then(|left| left.child_by_field_name("attribute")),
        ),
        "formal_parameter"
            if language == Language::Java
                && outer(node, 2).is_some_and(|it| it.kind() == "record_declaration") =>
        {
            one(Kind::Function, field("name"))
        }
        "assignment" if matches!(language, Language::Python | Language::Ruby) => {
            one(by_value(), field("left"))
        }
        "assignment_expression" if language.family() == Language::JavaScript => one(
            by_value(),
            field("left").and_then(|left| left.child_by_field_name("property")),
        ),
        "call"
            if language == Language::Ruby
                && field("method").is_some_and(|name| text_of(name, text).starts_with("attr_")) =>
        {
            let names =
                field("arguments").map(|list| list.named_children(&mut list.walk()).collect());
            each(Kind::Function, names.unwrap_or_default())
        }
        _ => Vec::new(),
    }
}

/// Whether the node is Python's `self.name = …`, directly in a constructor.
pub fn is_field_of_instance(node: Node, text: &str) -> bool {
    let name_of_function = || outer(node, 3)?.child_by_field_name("name");
    node.kind() == "assignment"
        && text_of(node, text).starts_with("self.")
        && name_of_function().is_some_and(|name| text_of(name, text) == "__init__")
}

fn outer(node: Node, levels: usize) -> Option<Node> {
    std::iter::successors(Some(node), Node::parent).nth(levels)
}

pub fn is_name(kind: &str) -> bool {
    kind.ends_with("identifier")
        || kind.ends_with("identifier_pattern")
        || matches!(kind, "name" | "constant" | "simple_symbol")
}

/// The name inside a declarator, without pointers, qualifiers and the like.
fn innermost_name(mut node: Node) -> Option<Node> {
    while node.named_child_count() > 0 {
        let inner = node
            .child_by_field_name("declarator")
            .or_else(|| node.child_by_field_name("name"));
        let is_wrapper = node.kind().ends_with("_declarator") || node.kind() == "variable_name";
        node = inner.or_else(|| node.named_child(0).filter(|_| is_wrapper))?;
    }
    is_name(node.kind()).then_some(node)
}

fn value_of(node: Node) -> Option<Node> {
    node.child_by_field_name("value")
        .or_else(|| node.child_by_field_name("right"))
}

/// The function that the node assigns to a name, or else the node itself.
pub fn function_of(node: Node) -> Node {
    value_of(node)
        .filter(|value| is_function(value.kind()))
        .unwrap_or(node)
}

pub fn body_of(node: Node) -> Option<Node> {
    let node = function_of(node);
    let is_body = |child: &Node| {
        child.kind().ends_with("_body") || matches!(child.kind(), "struct_type" | "interface_type")
    };
    let body = node.child_by_field_name("body").or_else(|| value_of(node));
    body.or_else(|| node.named_children(&mut node.walk()).find(is_body))
}

pub fn parameters_of(node: Node) -> Option<Node> {
    let node = function_of(node);
    let listed =
        declarators(node).find_map(|declarator| declarator.child_by_field_name("parameters"));
    listed.or_else(|| {
        node.named_children(&mut node.walk())
            .find(|child| child.kind() == "function_value_parameters")
    })
}

/// The type that a Rust `impl`, a Go method or a C++ `Type::method` belongs to.
pub fn receiver_of<'a>(node: Node, text: &'a str) -> Option<&'a str> {
    let written = match node.kind() {
        "impl_item" => node.child_by_field_name("type")?,
        "method_declaration" => node
            .child_by_field_name("receiver")?
            .named_child(0)?
            .child_by_field_name("type")?,
        _ => declarators(node).find_map(|declarator| declarator.child_by_field_name("scope"))?,
    };
    text_of(written, text)
        .split(['<', '['])
        .next()?
        .rsplit([':', '*', '&', ' '])
        .next()
}

/// The node, then each layer of a C declarator within it.
fn declarators(node: Node) -> impl Iterator<Item = Node> {
    std::iter::successors(Some(node), |outer| {
        let inner = outer.child_by_field_name("declarator");
        inner.or_else(|| {
            outer
                .named_child(0)
                .filter(|_| outer.kind() == "reference_declarator")
        })
    })
}
