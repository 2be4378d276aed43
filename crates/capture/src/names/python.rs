//! The functions of a Python file, and where each begins and ends.

use std::ops::Range;

use tree_sitter::{Node, Parser};

/// A line and a column, both counted from 1.
type Position = (u32, u32);

/// A `def` or a `lambda`.
#[derive(Debug)]
pub(super) struct Definition {
    /// `None` for a lambda.
    pub name: Option<String>,
    /// That of its keyword.
    pub line: u32,
    extent: Range<Position>,
}

/// Outer definitions come before those inside them.
#[derive(Debug, Default)]
pub(super) struct Definitions(Vec<Definition>);

impl Definitions {
    /// The parser passes over what it cannot read, so syntax newer than itself costs at most the function that has it.
    pub fn parse(lines: &[String]) -> Definitions {
        let (text, mut parser) = (lines.join("\n"), Parser::new());
        let tree =
            parser.set_language(&tree_sitter_python::LANGUAGE.into()).ok().and_then(|()| parser.parse(&text, None));
        let Some(tree) = tree else { return Definitions::default() };
        let (mut found, mut cursor) = (Vec::new(), tree.walk());
        loop {
            found.extend(definition(cursor.node(), &text));
            if !cursor.goto_first_child() {
                while !cursor.goto_next_sibling() {
                    if !cursor.goto_parent() {
                        return Definitions(found);
                    }
                }
            }
        }
    }

    /// The innermost definition around a place. A lambda shares its line with other code, so the `column` decides; it
    /// is 0 if unknown.
    pub fn around(&self, line: u32, column: u32) -> Option<&Definition> {
        self.0.iter().rev().find(|Definition { name, extent, .. }| match name {
            Some(_) => (extent.start.0..=extent.end.0).contains(&line),
            None => extent.contains(&(line, column)),
        })
    }
}

fn definition(node: Node<'_>, text: &str) -> Option<Definition> {
    let name = match node.kind() {
        "function_definition" => Some(text.get(node.child_by_field_name("name")?.byte_range())?.to_owned()),
        // The keyword is a node of the same kind, but an unnamed one.
        "lambda" if node.is_named() => None,
        _ => return None,
    };
    let [start, end] = [node.start_position(), node.end_position()].map(|at| (at.row as u32 + 1, at.column as u32 + 1));
    Some(Definition { name, line: start.0, extent: start..end })
}

#[test]
fn a_line_belongs_to_the_innermost_definition_whatever_its_text_looks_like() {
    let source = r#"@jit
def outer(a,
          b):
    """
def decoy():
    """
    x = f(a,
b)
    def inner(): return 1
    return g(lambda y: y + 1, x)
class Tile:
    async def load(self): pass
top = 1"#;
    let definitions = Definitions::parse(&Vec::from_iter(source.lines().map(str::to_owned)));
    let at =
        |line, column| definitions.around(line, column).map(|it| (it.name.as_deref().unwrap_or("lambda"), it.line));
    assert_eq!([at(3, 0), at(5, 0), at(8, 1), at(10, 0), at(10, 31)], [Some(("outer", 2)); 5]);
    assert_eq!([at(9, 0), at(10, 24), at(12, 0)], [("inner", 9), ("lambda", 10), ("load", 12)].map(Some));
    assert_eq!([at(1, 0), at(13, 0)], [None; 2]);
}
