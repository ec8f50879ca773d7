//! Journal entries as named fields: from journal files, and from journalctl's `json`,
//! `json-pretty`, `verbose` and `export` output.

use firstfault_model::{Level, Source};

use super::json::{self, Value};
use super::{Entry, priority_level};
use crate::scan::{Scan, assign};
use crate::time::{Stamp, When};
use crate::{limits, names};

/// The names of the fields that make a record.
pub(crate) const FIELDS: [&str; 8] = [
    "MESSAGE",
    "PRIORITY",
    "_HOSTNAME",
    "SYSLOG_IDENTIFIER",
    "_COMM",
    "CONTAINER_NAME",
    "_SYSTEMD_UNIT",
    "UNIT",
];

/// Their values. The strings are reused from one entry to the next.
#[derive(Debug, Default)]
pub(crate) struct Fields {
    pub(crate) when: When,
    level: Level,
    host: String,
    identifier: String,
    command: String,
    container: String,
    own_unit: String,
    unit: String,
    message: String,
}

impl Fields {
    pub(crate) fn clear(&mut self) {
        (self.when, self.level) = Default::default();
        let Self { host, identifier, command, container, own_unit, unit, message, .. } = self;
        for field in [host, identifier, command, container, own_unit, unit, message] {
            field.clear();
        }
    }

    fn text_field(&mut self, name: &str) -> Option<&mut String> {
        match name {
            "MESSAGE" => Some(&mut self.message),
            "_HOSTNAME" => Some(&mut self.host),
            "SYSLOG_IDENTIFIER" => Some(&mut self.identifier),
            "_COMM" => Some(&mut self.command),
            "CONTAINER_NAME" => Some(&mut self.container),
            "_SYSTEMD_UNIT" => Some(&mut self.own_unit),
            "UNIT" => Some(&mut self.unit),
            _ => None,
        }
    }

    pub(crate) fn set(&mut self, name: &str, value: &str) {
        match name {
            "PRIORITY" => self.level = value.parse().map_or(Level::Unstated, priority_level),
            "__REALTIME_TIMESTAMP" => {
                self.when = value.parse().map_or(When::Unstated, When::from_microsecond);
            }
            _ => self.text_field(name).into_iter().for_each(|field| assign(field, value)),
        }
    }

    fn set_json(&mut self, name: &str, value: Value<'_>) {
        match self.text_field(name) {
            Some(field) => {
                field.clear();
                value.decode(field);
            }
            None => self.set(name, value.raw()),
        }
    }

    /// Reads a line of `journalctl -o json`. False if it is not one.
    pub(crate) fn read_json(&mut self, line: &str) -> bool {
        let Some(object) = line.strip_prefix('{') else { return false };
        let mut fields = json::fields(object).peekable();
        if !fields.peek().is_some_and(|(name, _)| is_field_name(name)) {
            return false;
        }
        self.clear();
        fields.for_each(|(name, value)| self.set_json(name, value));
        !self.message.is_empty() || self.when != When::Unstated
    }

    pub(crate) fn entry(&self) -> Entry<'_> {
        let names = [&self.container, &self.identifier, &self.command];
        let mut program = names.into_iter().find(|name| !name.is_empty()).map_or("", |n| n);
        if matches!(program, "" | "sh" | "bash" | "hyperkube") {
            program = self.own_unit.strip_suffix(".service").unwrap_or(program);
        } else if program == "systemd" && self.own_unit.starts_with("user@") {
            program = names::USER_MANAGER;
        }
        Entry {
            when: self.when,
            node: &self.host,
            program: names::program(program),
            unit: &self.unit,
            level: self.level,
            source: Source::Journal,
            message: &self.message,
        }
    }
}

fn is_field_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
}

/// Reads the forms that give each field a line.
#[derive(Debug, Default)]
pub(crate) struct Listing {
    fields: Fields,
    is_open: bool,
    /// The indentation of the last field. A value's further lines have more.
    indent: usize,
    in_message: bool,
    /// The lines so far of a `json-pretty` field whose value is an array.
    array: String,
}

impl Listing {
    /// Takes `line` if it belongs to an entry. Calls `done` with each entry that has ended.
    pub(crate) fn take(&mut self, line: &str, indent: usize, done: impl FnOnce(Entry<'_>)) -> bool {
        if !self.array.is_empty() || line.ends_with("\" : [") && pretty_field(line).is_some() {
            self.continue_array(line);
        } else if let Some(when) = entry_start(line) {
            self.close(done);
            (self.fields.when, self.is_open, self.indent) = (when, true, usize::MAX);
        } else if let Some((name, value)) = pretty_field(line) {
            self.fields.set_json(name, value);
            (self.is_open, self.indent) = (true, usize::MAX);
        } else if !self.is_open {
            return false;
        } else if indent > self.indent {
            if self.in_message && self.fields.message.len() < limits::RECORD {
                self.fields.message.extend(["\n", line]);
            }
        } else if let Some((name, value)) = line.split_once('=').filter(|f| is_field_name(f.0)) {
            self.fields.set(name, value);
            (self.indent, self.in_message) = (indent, name == "MESSAGE");
        } else {
            self.close(done);
            return line == "}";
        }
        true
    }

    fn continue_array(&mut self, line: &str) {
        self.array.push_str(line);
        if line.starts_with(']') || self.array.len() > limits::LINE {
            if let Some((name, value)) = pretty_field(&self.array) {
                self.fields.set_json(name, value);
            }
            self.array.clear();
            (self.is_open, self.indent) = (true, usize::MAX);
        }
    }

    pub(crate) fn close(&mut self, done: impl FnOnce(Entry<'_>)) {
        if std::mem::take(&mut self.is_open) {
            done(self.fields.entry());
            self.fields.clear();
        }
    }
}

/// The first line of an entry in `export` or `verbose` form. Its cursor holds the exact time.
fn entry_start(line: &str) -> Option<When> {
    let cursor = line.strip_prefix("__CURSOR=").or_else(|| {
        let mut scan = Scan(line.strip_suffix(']')?);
        Stamp::systemd(&mut scan)?;
        scan.0.strip_prefix(" [s=")
    })?;
    let time = cursor.split(';').find_map(|part| part.strip_prefix("t="));
    let time = time.and_then(|hex| i64::from_str_radix(hex, 16).ok());
    Some(time.map_or(When::Unstated, When::from_microsecond))
}

/// `"NAME" : "value",`
fn pretty_field(line: &str) -> Option<(&str, Value<'_>)> {
    let (name, _) = line.strip_prefix('"')?.split_once("\" : ")?;
    json::fields(line).next().filter(|_| is_field_name(name))
}
