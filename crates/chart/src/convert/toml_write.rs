//! Writes TOML as Helm does: keys sorted, plain values before tables, tables indented, and nil left out.

use std::fmt::Write;

use super::toml_read::{LOCAL_FORMS, OFFSET_FORM};
use deployer_gotemplate::sprig::time::Moment;
use deployer_gotemplate::{CallError, CallResult, Kind, Str, Value, fmt, limits};

pub(super) fn write(value: &Value) -> CallResult {
    let mut writer = Writer::default();
    match shape(value, 0)? {
        _ if value.is_nil() => return Err(CallError::new("nil cannot be written as TOML")),
        Shape::Absent if value.kind() == Kind::Map => {}
        Shape::Table => writer.table_body(value, 0)?,
        Shape::Tables => return Err(CallError::new("toml: top-level values must be Go maps or structs")),
        Shape::Absent | Shape::Inline => writer.inline(value, 0)?,
    }
    Ok(writer.out.into())
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Absent,
    /// Written after `key = `.
    Inline,
    /// Written under `[key]`.
    Table,
    /// Each item is written under `[[key]]`.
    Tables,
}

fn shape(value: &Value, depth: usize) -> CallResult<Shape> {
    Ok(match value {
        Value::Nil => Shape::Absent,
        Value::Map(map) if map.is_nil() => Shape::Absent,
        Value::List(list) if list.is_nil() => Shape::Absent,
        Value::Map(_) => Shape::Table,
        Value::List(list) => {
            let mut all_tables = !list.is_empty();
            for item in list.iter() {
                match limits::descend(depth, |depth| shape(item, depth))? {
                    Shape::Absent => return Err(CallError::new("toml: cannot encode array with nil element")),
                    other => all_tables &= other == Shape::Table,
                }
            }
            if all_tables { Shape::Tables } else { Shape::Inline }
        }
        Value::Object(object) => shape(&object.to_data(), depth)?,
        _ => Shape::Inline,
    })
}

/// A table's entries in the order in which they are written.
fn entries(table: &Value, depth: usize) -> CallResult<Vec<(Str, Value, Shape)>> {
    let pairs = match table {
        Value::Object(object) if object.underlying().is_none() => {
            object.fields().into_iter().map(|(name, value)| (name.into(), value)).collect()
        }
        _ => table.plain().as_map().map(|map| map.to_vec()).unwrap_or_default(),
    };
    let with_shape = |(key, value)| shape(&value, depth).map(|shape| (key, value, shape));
    let mut entries = pairs.into_iter().map(with_shape).collect::<CallResult<Vec<_>>>()?;
    entries.sort_by_key(|(_, _, shape)| matches!(shape, Shape::Table | Shape::Tables));
    Ok(entries)
}

#[derive(Default)]
struct Writer {
    out: String,
    /// The keys that lead to the table being written.
    path: Vec<Str>,
}

impl Writer {
    fn table_body(&mut self, table: &Value, depth: usize) -> CallResult<()> {
        for (key, value, shape) in entries(table, depth)? {
            match shape {
                Shape::Absent => {}
                Shape::Inline => {
                    self.indent();
                    self.assignment(&key, &value, depth)?;
                    self.out.push('\n');
                }
                Shape::Table => self.table(&key, &value, shape, depth)?,
                Shape::Tables => {
                    let tables = value.plain();
                    let mut tables = tables.as_list().into_iter().flat_map(|list| list.iter());
                    tables.try_for_each(|table| self.table(&key, table, shape, depth))?;
                }
            }
        }
        Ok(())
    }

    fn table(&mut self, key: &Str, table: &Value, shape: Shape, depth: usize) -> CallResult<()> {
        if !self.out.is_empty() && (shape == Shape::Tables || self.path.is_empty()) {
            self.out.push('\n');
        }
        self.indent();
        self.out.push_str(if shape == Shape::Tables { "[[" } else { "[" });
        for parent in &self.path {
            write_key(&mut self.out, parent)?;
            self.out.push('.');
        }
        write_key(&mut self.out, key)?;
        self.out.push_str(if shape == Shape::Tables { "]]\n" } else { "]\n" });
        self.path.push(key.clone());
        limits::descend(depth, |depth| self.table_body(table, depth))?;
        self.path.pop();
        Ok(())
    }

    fn indent(&mut self) {
        self.out.extend(self.path.iter().map(|_| "  "));
    }

    fn assignment(&mut self, key: &str, value: &Value, depth: usize) -> CallResult<()> {
        write_key(&mut self.out, key)?;
        self.out.push_str(" = ");
        self.inline(value, depth)
    }

    fn inline(&mut self, value: &Value, depth: usize) -> CallResult<()> {
        match value {
            Value::Str(text) => write_string(&mut self.out, text)?,
            Value::Float(number) => self.out.push_str(&spell_float(*number)),
            Value::Complex(..) => return Err(CallError::new("unsupported type: complex128")),
            Value::List(list) => self.array(list, depth)?,
            Value::Bytes(bytes) => self.array(&bytes.iter().copied().map(Value::Uint8).collect::<Vec<_>>(), depth)?,
            _ if let Some(moment) = value.as_object::<Moment>() => {
                let zone = moment.format("MST");
                let local = LOCAL_FORMS.iter().find(|(name, _)| *name == zone);
                self.out.push_str(&moment.format(local.map_or(OFFSET_FORM, |(_, layout)| layout)));
            }
            _ if shape(value, depth)? == Shape::Table => self.inline_table(value, depth)?,
            Value::Object(object) => self.inline(&object.to_data(), depth)?,
            _ => fmt::write_value(&mut self.out, value)?,
        }
        limits::check_text(self.out.len())
    }

    fn array(&mut self, items: &[Value], depth: usize) -> CallResult<()> {
        self.out.push('[');
        for (index, item) in items.iter().enumerate() {
            self.out.push_str(if index > 0 { ", " } else { "" });
            limits::descend(depth, |depth| self.inline(item, depth))?;
        }
        self.out.push(']');
        Ok(())
    }

    /// An entry that is left out still has its comma before it, as in Helm.
    fn inline_table(&mut self, table: &Value, depth: usize) -> CallResult<()> {
        let entries = entries(table, depth)?;
        self.out.push('{');
        for (index, (key, value, _)) in entries.iter().enumerate().filter(|(_, entry)| entry.2 != Shape::Absent) {
            limits::descend(depth, |depth| self.assignment(key, value, depth))?;
            self.out.push_str(if index + 1 < entries.len() { ", " } else { "" });
        }
        self.out.push('}');
        Ok(())
    }
}

fn spell_float(number: f64) -> String {
    if !number.is_finite() {
        return number.to_string().to_lowercase();
    }
    let text = fmt::format_float(number, 'g', None);
    if text.contains(['.', 'e']) { text } else { text + ".0" }
}

fn write_key(out: &mut String, key: &str) -> CallResult<()> {
    if key.is_empty() || !key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-') {
        return write_string(out, key);
    }
    out.push_str(key);
    limits::check_text(out.len())
}

fn write_string(out: &mut String, text: &str) -> CallResult<()> {
    out.push('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            '\x08' => out.push_str("\\b"),
            '\x0c' => out.push_str("\\f"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            ..' ' | '\x7f' => _ = write!(out, "\\u{:04x}", u32::from(character)),
            _ => out.push(character),
        }
        limits::check_text(out.len())?;
    }
    out.push('"');
    Ok(())
}
