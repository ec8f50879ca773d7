//! Reads the file's `[agent]` and `[collector]` tables, whose keys are long flags.

use std::collections::HashMap;
use std::ffi::OsString;

use clap::{Arg, Command};
use firstfault_notify::{Config, ConfigError, ConfigFile, unknown_name};
use toml::Spanned;
use toml::de::DeValue;

use super::{TABLES, settings_of, value};

/// The flags that each dotted key stands for.
pub(super) type Flags = HashMap<String, Vec<OsString>>;

/// The keys of a table, with their arguments.
pub(super) fn keys<'a>(root: &'a Command, table: &str) -> Vec<(&'a str, &'a Arg)> {
    let settings = root.find_subcommand(table).into_iter().flat_map(settings_of);
    settings.filter(|(name, _)| *name != "config").collect()
}

/// Reads both tables, whichever is needed, so that a file is either right or wrong.
pub(super) fn read(root: &Command, file: &ConfigFile) -> Result<Flags, ConfigError> {
    let mut root = root.clone();
    root.build();
    let mut flags = Flags::new();
    for (name, table) in &file.parse()? {
        let (span, name) = (name.span(), name.get_ref().as_ref());
        if Config::TABLES.contains(&name) {
            continue;
        }
        if !TABLES.contains(&name) {
            let known = [&TABLES[..], &Config::TABLES].concat();
            let problem = misplaced(&root, name).unwrap_or(unknown_name("table", name, &known));
            return Err(file.error(span, name, problem));
        }
        let known = keys(&root, name);
        let table = table.get_ref().as_table();
        for (key, value) in table.ok_or_else(|| file.error(span, name, "must be a table"))? {
            let (span, key) = (key.span(), key.get_ref().as_ref());
            let dotted = format!("{name}.{key}");
            let Some((_, arg)) = known.iter().find(|(name, _)| *name == key) else {
                let names: Vec<_> = known.iter().map(|(name, _)| *name).collect();
                let problem = misplaced(&root, key).unwrap_or(unknown_name("key", key, &names));
                return Err(file.error(span, &dotted, problem));
            };
            flags.insert(dotted.clone(), to_flags(file, &dotted, arg, value)?);
        }
    }
    Ok(flags)
}

fn misplaced(root: &Command, key: &str) -> Option<String> {
    let home = TABLES.iter().find(|table| keys(root, table).iter().any(|(name, _)| *name == key));
    home.map(|table| format!("this key belongs under [{table}]"))
}

fn to_flags(
    file: &ConfigFile,
    key: &str,
    arg: &Arg,
    given: &Spanned<DeValue>,
) -> Result<Vec<OsString>, ConfigError> {
    let flag = |item: &Spanned<DeValue>| {
        let error = |problem: &str| file.error(item.span(), key, problem);
        let text: OsString = match item.get_ref() {
            DeValue::String(text) if text.is_empty() => return Err(error("must not be empty")),
            DeValue::String(path) if value::is_path(arg) => file.resolve(path).into(),
            DeValue::String(text) => text.as_ref().into(),
            DeValue::Integer(number) if !value::is_path(arg) => number.to_string().into(),
            DeValue::Array(_) => return Err(error("takes one value, not a list")),
            _ => return Err(error("must be a string, in quotes")),
        };
        value::flag(arg, &text).map_err(|problem| error(&problem))
    };
    match given.get_ref() {
        DeValue::Boolean(is_on) if value::is_switch(arg) => Ok(value::switch(arg, *is_on)),
        _ if value::is_switch(arg) => Err(file.error(given.span(), key, "must be true or false")),
        DeValue::Array(items) if value::is_list(arg) => items.iter().map(flag).collect(),
        _ => Ok(vec![flag(given)?]),
    }
}
