//! Writes decrypted documents as text again.

use deployer_core::error::Result;
use deployer_core::yaml;
use deployer_core::yaml::node::{Content, Node};
use serde_json::{Number, Value};

/// `documents` in YAML's flow style, with the value that `replace` gives for each leaf and its path of keys.
///
/// Each key and item stays on its line, so that a later error names the right place in the encrypted file.
pub(crate) fn write(
    documents: &[Node],
    is_comment: &dyn Fn(&Node) -> bool,
    replace: &mut dyn FnMut(&Node, &[&str]) -> Result<Value>,
) -> Result<String> {
    let mut writer = Writer { text: String::new(), line: 1, is_comment, replace };
    for document in documents {
        if !writer.text.is_empty() {
            writer.text.push_str("\n---\n");
            writer.line += 2;
        }
        writer.move_to(document);
        writer.node(document, &mut Vec::new())?;
    }
    Ok(writer.text)
}

struct Writer<'a> {
    text: String,
    line: usize,
    is_comment: &'a dyn Fn(&Node) -> bool,
    replace: &'a mut dyn FnMut(&Node, &[&str]) -> Result<Value>,
}

impl Writer<'_> {
    fn move_to(&mut self, node: &Node) {
        while Some(self.line) < node.at.line() {
            self.text.push_str("\n ");
            self.line += 1;
        }
    }

    fn node<'n>(&mut self, node: &'n Node, path: &mut Vec<&'n str>) -> Result<()> {
        match &node.content {
            Content::Scalar { .. } => match (self.replace)(node, path)? {
                Value::String(text) => self.string(&text),
                Value::Number(number) => self.text.push_str(&decimal(&number)),
                other => self.text.push_str(&other.to_string()),
            },
            Content::List(items) => {
                let is_comment = self.is_comment;
                self.text.push('[');
                for (index, item) in items.iter().filter(|item| !is_comment(item)).enumerate() {
                    self.start_entry(index, item);
                    self.node(item, path)?;
                }
                self.text.push(']');
            }
            Content::Map(entries) => {
                self.text.push('{');
                for (index, (key, value)) in entries.iter().enumerate() {
                    self.start_entry(index, value);
                    // A merge key merges only if it has no quotes.
                    if key == "<<" {
                        self.text.push_str(key);
                    } else {
                        self.string(key);
                    }
                    self.text.push_str(": ");
                    path.push(key);
                    self.node(value, path)?;
                    path.pop();
                }
                self.text.push('}');
            }
        }
        Ok(())
    }

    fn start_entry(&mut self, index: usize, entry: &Node) {
        if index > 0 {
            self.text.push_str(", ");
        }
        self.move_to(entry);
    }

    /// JSON leaves some characters as they are which YAML refuses, or takes for a line break.
    fn string(&mut self, text: &str) {
        for c in Value::from(text).to_string().chars() {
            if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}') {
                self.text.push_str(&format!("\\u{:04x}", u32::from(c)));
            } else {
                self.text.push(c);
            }
        }
    }
}

/// The shortest digits that give `number` back, with no exponent.
pub(crate) fn decimal(number: &Number) -> String {
    number.as_f64().filter(|_| number.is_f64()).map_or_else(|| number.to_string(), |float| float.to_string())
}

/// `text` in the usual layout of JSON or of YAML, for a file that people or other programs will read.
pub(crate) fn laid_out(text: &str, name: &str, as_json: bool) -> Result<String> {
    let lay_out = |document: &yaml::Document| match as_json {
        true => format!("{:#}\n", document.value),
        false => yaml::to_string_lossless(&document.value),
    };
    Ok(yaml::documents(text, name)?.iter().map(lay_out).collect::<Vec<_>>().join("---\n"))
}
