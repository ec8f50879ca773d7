//! `docs/configuration.md`, made from the arguments themselves.

use std::fmt::Write;

use clap::Arg;

use super::{SHARED, TABLES, file, value, variable};

/// The manual's page on configuration.
pub(crate) fn reference() -> String {
    let mut root = super::command();
    root.build();
    let shared = SHARED.map(variable).join("`, `");
    let mut page = include_str!("introduction.md").replace("SHARED", &shared);
    for table in TABLES {
        let _ = write!(page, "\n## `[{table}]`\n\n");
        page.push_str("| key | variable | value | default | meaning |\n|---|---|---|---|---|\n");
        for (name, arg) in file::keys(&root, table).iter().filter(|(_, arg)| !arg.is_hide_set()) {
            let (meaning, default) = meaning_and_default(arg);
            let (variable, kind) = (variable(name), kind(arg));
            let _ = writeln!(page, "| `{name}` | `{variable}` | {kind} | {default} | {meaning} |");
        }
    }
    page + &firstfault_notify::reference()
}

fn kind(arg: &Arg) -> String {
    let name = arg.get_value_names().and_then(<[_]>::first).map_or("string", |name| name);
    match value::choices(arg).as_slice() {
        _ if value::is_switch(arg) => "`true`, `false`".to_owned(),
        [] if value::is_list(arg) => format!("list of {name}"),
        [] => name.to_owned(),
        choices => format!("`{}`", choices.join("`, `")),
    }
}

fn meaning_and_default(arg: &Arg) -> (String, String) {
    let help = arg.get_long_help().or(arg.get_help()).map(ToString::to_string).unwrap_or_default();
    let help = help.split_whitespace().collect::<Vec<_>>().join(" ");
    let help = help.replace(" (repeatable)", "").replace('|', r"\|");
    // A default that is worked out at run time is described at the end of the help.
    if let Some((meaning, default)) = help.split_once(" [default: ") {
        return (meaning.to_owned(), default.trim_end_matches(']').to_owned());
    }
    let defaults = arg.get_default_values().iter().map(|text| format!("`{}`", text.display()));
    (help, defaults.collect::<Vec<_>>().join(", "))
}
