//! Turns a variable's or a key's value into flags. A problem never quotes the value.

use std::error::Error;
use std::ffi::{OsStr, OsString};

use clap::{Arg, ArgAction, Command, ValueHint};

pub(super) fn is_switch(arg: &Arg) -> bool {
    !arg.get_action().takes_values()
}

pub(super) fn is_list(arg: &Arg) -> bool {
    matches!(arg.get_action(), ArgAction::Append)
}

pub(super) fn is_path(arg: &Arg) -> bool {
    matches!(arg.get_value_hint(), ValueHint::AnyPath | ValueHint::FilePath | ValueHint::DirPath)
}

pub(super) fn choices(arg: &Arg) -> Vec<String> {
    arg.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect()
}

/// The flag of a switch that is on, or nothing.
pub(super) fn switch(arg: &Arg, is_on: bool) -> Vec<OsString> {
    arg.get_long().filter(|_| is_on).map(|name| format!("--{name}").into()).into_iter().collect()
}

/// `--name=value`, if the argument's own parser takes `value`.
pub(super) fn flag(arg: &Arg, value: &OsStr) -> Result<OsString, String> {
    let name = arg.get_long().unwrap_or_default().to_owned();
    let mut flag = OsString::from(format!("--{name}="));
    flag.push(value);
    let alone = Arg::new("value").long(name).value_parser(arg.get_value_parser().clone());
    let trial = Command::new("trial").no_binary_name(true).arg(alone);
    match (trial.try_get_matches_from([&flag]), choices(arg).as_slice()) {
        (Ok(_), _) => Ok(flag),
        (Err(error), []) => {
            let value = arg.get_value_names().and_then(<[_]>::first).map_or("value", |name| name);
            let reason = error.source().map(|reason| format!(": {reason}")).unwrap_or_default();
            Err(format!("not a valid {value}{reason}"))
        }
        (Err(_), choices) => Err(format!("must be one of {}", choices.join(", "))),
    }
}

pub(super) fn from_variable(arg: &Arg, text: &str) -> Result<Vec<OsString>, String> {
    match text {
        "true" | "1" if is_switch(arg) => Ok(switch(arg, true)),
        "false" | "0" if is_switch(arg) => Ok(switch(arg, false)),
        _ if is_switch(arg) => Err("must be true or false".to_owned()),
        _ if is_list(arg) => text.split(',').map(|item| flag(arg, item.trim().as_ref())).collect(),
        _ => Ok(vec![flag(arg, text.as_ref())?]),
    }
}
