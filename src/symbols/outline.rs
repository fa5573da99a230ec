//! Collects a file's definitions and names in one walk over its syntax tree.
//!
//! Tree-sitter's tag queries are not used, because compiling them takes longer than all the parsing in a review.

use std::{
    borrow::Cow,
    ops::{ControlFlow, Range, RangeInclusive},
    sync::LazyLock,
};

use regex::{Captures, Regex};
use tree_sitter::{Node, ParseOptions, ParseState, Parser};

use super::{
    arity::{Arity, count_arguments},
    definition::*,
    language::Language,
    node::text_of,
};
use crate::text::pattern;

const MAX_PARSED_BYTES: usize = 512 << 10;
const MAX_SIGNATURE_BYTES: usize = 2000;
/// Limits the parser's work, because error recovery is very slow on some input.
///
/// Unlike a timeout, a count of steps gives the same result on every run.
const BYTES_PER_PROGRESS_REPORT: usize = 8;

#[derive(Default)]
pub struct Outline {
    pub definitions: Vec<Definition>,
    /// The lines of every function, outer before inner.
    pub functions: Vec<RangeInclusive<u32>>,
    /// Every name in code, in order. Empty without a grammar.
    pub names: Vec<Name>,
    /// Whether a grammar parsed the file without errors.
    pub is_exact: bool,
}

pub struct Name {
    pub bytes: Range<usize>,
    pub line: u32,
    pub is_definition: bool,
    pub is_call: bool,
    pub arguments: Option<usize>,
}

impl Outline {
    pub fn parse(language: Language, text: &str) -> Option<Self> {
        let tree = syntax_tree(language, text)?;
        let outline = Self {
            is_exact: !tree.root_node().has_error(),
            ..Self::default()
        };
        let mut walk = Walk {
            language,
            text,
            outline,
            scopes: Vec::new(),
            defining: Vec::new(),
            callee: None,
        };
        let mut cursor = tree.walk();
        loop {
            if cursor.node().is_named() {
                walk.visit(cursor.node());
            }
            if cursor.goto_first_child() {
                continue;
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    walk.outline.names.shrink_to_fit();
                    walk.outline.definitions.shrink_to_fit();
                    return Some(walk.outline);
                }
            }
        }
    }
}

/// Parses a text. `None` if it is too large, or too slow to parse.
pub fn syntax_tree(language: Language, text: &str) -> Option<tree_sitter::Tree> {
    if text.len() > MAX_PARSED_BYTES {
        return None;
    }
    let text = if language == Language::Cpp {
        without_export_macros(text)
    } else {
        text.into()
    };
    let mut parser = Parser::new();
    parser.set_language(&language.grammar()).ok()?;
    let mut reports = 0..100 + text.len() / BYTES_PER_PROGRESS_REPORT;
    let mut progress = |_: &ParseState| {
        reports
            .next()
            .map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(()))
    };
    let options = ParseOptions::new().progress_callback(&mut progress);
    parser.parse_with_options(
        &mut |at, _| text.as_bytes().get(at..).unwrap_or_default(),
        None,
        Some(options),
    )
}

/// Replaces export macros with spaces. In `class SHOP_API Cart {`, the grammar would read the macro as the class's
/// name.
fn without_export_macros(text: &str) -> Cow<'_, str> {
    static EXPORTED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?-u)\b((?:class|struct) +)([A-Z][A-Z0-9_]{2,})( +[A-Z]\w*\s*(?:final\s*)?[:{])")
    });
    EXPORTED.replace_all(text, |found: &Captures| {
        [&found[1], &" ".repeat(found[2].len()), &found[3]].concat()
    })
}

struct Walk<'a> {
    language: Language,
    text: &'a str,
    outline: Outline,
    scopes: Vec<Scope<'a>>,
    /// The start offsets of the names of definitions that the walk has entered, until it reaches each name.
    defining: Vec<usize>,
    /// The index of the name that the next argument list would belong to.
    callee: Option<usize>,
}

#[derive(Clone, Copy, Default)]
struct Scope<'a> {
    end: usize,
    owner: Option<&'a str>,
    in_function: bool,
    in_type_arguments: bool,
    /// Where the decorators of the next definition start.
    decorated_from: Option<(usize, u32)>,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, node: Node) {
        while self
            .scopes
            .pop_if(|scope| scope.end <= node.start_byte())
            .is_some()
        {}
        let around = self.scopes.last().copied().unwrap_or_default();
        let kind = node.kind();
        if node.child_count() == 0 {
            return self.add_name(node, kind, around);
        }
        let mut inner = Scope {
            end: node.end_byte(),
            ..around
        };
        match kind {
            "arguments" | "argument_list" | "value_arguments" => return self.add_call(node),
            "type_arguments" | "type_argument_list" | "template_argument_list" => {
                inner.in_type_arguments = true
            }
            "decorated_definition" => {
                inner.decorated_from = Some((node.start_byte(), first_line(node)))
            }
            "impl_item" => inner.owner = receiver_of(node, self.text),
            "do_block" => inner.in_function = true,
            _ => {
                let owner = self.add_definitions(node, kind, around);
                if is_function(kind) {
                    self.outline
                        .functions
                        .push(first_line(node)..=last_line(node));
                } else if owner.is_none() {
                    return;
                }
                inner.in_function |= is_function(kind);
                inner.owner = owner.or(around.owner);
                inner.decorated_from = None;
            }
        }
        self.scopes.push(inner);
    }

    fn add_name(&mut self, node: Node, kind: &str, around: Scope) {
        if !is_name(kind) {
            return;
        }
        let is_definition = self
            .defining
            .pop_if(|start| *start == node.start_byte())
            .is_some();
        let bytes = node.start_byte() + usize::from(kind == "simple_symbol")..node.end_byte();
        if !around.in_type_arguments {
            self.callee = Some(self.outline.names.len()).filter(|_| !is_definition);
        }
        self.outline.names.push(Name {
            bytes,
            line: first_line(node),
            is_definition,
            is_call: false,
            arguments: None,
        });
    }

    fn add_call(&mut self, arguments: Node) {
        let Some(name) = self
            .callee
            .take()
            .and_then(|callee| self.outline.names.get_mut(callee))
        else {
            return;
        };
        let between = self
            .text
            .get(name.bytes.end..arguments.start_byte())
            .unwrap_or_default()
            .trim();
        if matches!(between, "" | "?." | "!") || between.ends_with('>') {
            name.is_call = true;
            name.arguments = count_arguments(arguments, self.text);
        }
    }

    /// Records what the node defines. Returns the name of the type, if it defines one.
    fn add_definitions(
        &mut self,
        node: Node,
        node_kind: &str,
        around: Scope<'a>,
    ) -> Option<&'a str> {
        let mut defined = defined_by(node, node_kind, self.language, self.text);
        let is_field = !defined.is_empty() && is_field_of_instance(node, self.text);
        let around = Scope {
            in_function: around.in_function && !is_field,
            ..around
        };
        defined.retain(|(kind, _)| *kind != Kind::Value || !around.in_function);
        self.defining
            .extend(defined.iter().rev().map(|(_, name)| name.start_byte()));
        for &(kind, name) in &defined {
            // An enum's body or a list of attributes defines many names, so each definition covers only its name.
            let extent = if matches!(node_kind, "enum_body" | "call") {
                name
            } else {
                node
            };
            self.outline
                .definitions
                .push(self.describe(extent, kind, name, around));
        }
        defined
            .first()
            .filter(|(kind, _)| *kind == Kind::Type)
            .map(|(_, name)| text_of(*name, self.text))
    }

    fn describe(&self, node: Node, kind: Kind, name: Node, around: Scope) -> Definition {
        let body = body_of(node);
        let parameters = parameters_of(node);
        // Words such as `export` are outside the node, earlier on its line.
        let line_start = node
            .start_byte()
            .saturating_sub(node.start_position().column.min(80));
        let (start, first) = around
            .decorated_from
            .unwrap_or((line_start, first_line(node)));
        let end = body
            .map_or(node.end_byte(), |body| body.start_byte())
            .min(start + MAX_SIGNATURE_BYTES);
        let header = self
            .text
            .get(self.text.floor_char_boundary(start)..self.text.floor_char_boundary(end));
        let arity = parameters.map(|parameters| Arity::of(parameters, self.language, self.text));
        let is_ruby_method = matches!(node.kind(), "method" | "singleton_method");
        Definition {
            name: text_of(name, self.text)
                .trim_start_matches(':')
                .trim_end_matches(['?', '!'])
                .to_owned(),
            owner: receiver_of(node, self.text)
                .or(around.owner)
                .map(str::to_owned),
            kind,
            line: first_line(name),
            first_line: first,
            last_line: last_line(node),
            signature: signature(header.unwrap_or_default()),
            arity: arity.or(is_ruby_method.then(Arity::default)),
            has_body: body.is_some() || is_ruby_method,
            is_local: around.in_function,
        }
    }
}

/// Normalises a definition's header, so that layout and comment lines do not affect comparisons.
pub fn signature(header: &str) -> String {
    let code = header
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with("# ") && !line.starts_with("//"));
    code.flat_map(str::split_whitespace)
        .collect::<String>()
        .replace(",)", ")")
}

fn first_line(node: Node) -> u32 {
    node.start_position().row as u32 + 1
}

fn last_line(node: Node) -> u32 {
    let end = node.end_position();
    (end.row as u32 + u32::from(end.column > 0)).max(first_line(node))
}
