//! Prompts, commands and headings, which say whose lines come next.

use firstfault_anatomy::component_of;

use crate::names;
use crate::origin::Origin;
use crate::scan::{opening, starts_with_any};

const TOOLS: &[&str] = &[
    "kubectl ",
    "oc ",
    "journalctl ",
    "systemctl ",
    "kubeadm init",
    "kubeadm join",
    "kubeadm upgrade",
    "kubeadm reset",
    "crictl ",
    "docker logs ",
    "dmesg ",
    "sudo ",
];

/// Flags of `logs` commands whose value is a separate word.
const VALUE_FLAGS: [&str; 6] =
    ["-n", "--namespace", "--tail", "--since", "--context", "--kubeconfig"];

/// If `line` introduces some output, the program that wrote it, which is empty if it is not known.
pub(crate) fn introduces(line: &str) -> Option<String> {
    if let Some(title) = section_title(line) {
        let name = title.split(' ').next()?.to_lowercase();
        return Some(if name == "dmesg" {
            "kernel".into()
        } else {
            component_of(&name).map_or_else(|| Origin::of(name.as_ref()).program, str::to_owned)
        });
    }
    if let Some(rest) = line.strip_prefix("==== START logs for container ") {
        return rest.split(' ').next().map(str::to_owned);
    }
    let command = after_prompt(line).or_else(|| starts_with_any(line, TOOLS).then_some(line))?;
    Some(program_of(opening(command, 1000)).unwrap_or_default())
}

/// The title in a heading of `tail` or `minikube logs`.
pub(crate) fn section_title(line: &str) -> Option<&str> {
    line.trim_start_matches("* ").strip_prefix("==> ")?.strip_suffix(" <==")
}

/// The service that `systemctl status` begins by naming.
pub(crate) fn status_of(line: &str) -> Option<&str> {
    line.strip_prefix(['●', '○', '×'])?.split_whitespace().next()?.strip_suffix(".service")
}

fn after_prompt(line: &str) -> Option<&str> {
    let start = opening(line, 120);
    let end = start.match_indices(['$', '#', '%', '❯', '➜']).find_map(|(at, mark)| {
        let rest = &line[at + mark.len()..];
        let prompt = &start[..at];
        let is_prompt = prompt.matches(' ').count() <= 2
            && (prompt.contains(['@', '~']) || prompt.ends_with(']') || prompt.starts_with('/'));
        let is_command = || starts_with_any(rest.trim_start(), TOOLS);
        let is_alone = prompt.is_empty() && rest.starts_with(' ');
        (is_prompt && (rest.is_empty() || rest.starts_with(' ')) || is_alone || is_command())
            .then_some(rest)
    });
    end.map(str::trim_start)
}

fn program_of(command: &str) -> Option<String> {
    let words: Vec<&str> = command.split(['|', ';']).next()?.split_whitespace().collect();
    let after = |name: &str| {
        let is_it = |pair: &[&str]| pair[1] == name && !VALUE_FLAGS.contains(&pair[0]);
        words.windows(2).position(is_it).map(|at| &words[at + 2..])
    };
    let tool = names::program(words.iter().find(|w| **w != "sudo" && !w.contains('='))?);
    let program = if tool == "dmesg" || tool == "journalctl" && words.contains(&"-k") {
        "kernel"
    } else if tool == "journalctl" {
        let mut units =
            flag_values(&words, 'u', "--unit").chain(flag_values(&words, 't', "--identifier"));
        unit_name(units.next().filter(|_| units.next().is_none())?)
    } else if tool == "systemctl" {
        unit_name(operand(after("status")?)?)
    } else if let Some(arguments) = after("logs") {
        let pod = || operand(arguments).map(|pod| names::of_pod(names::program(pod)));
        let is_id = |name: &&str| name.bytes().all(|byte| byte.is_ascii_hexdigit());
        flag_values(arguments, 'c', "--container")
            .next()
            .or_else(pod)
            .filter(|name| !is_id(name))?
    } else if matches!(tool, "cat" | "tail" | "less" | "head") {
        return Some(Origin::of(words.last()?.as_ref()).program);
    } else {
        Some(tool).filter(|tool| names::is_daemon(tool))?
    };
    Some(program.to_owned())
}

fn unit_name(unit: &str) -> &str {
    unit.strip_suffix(".service").unwrap_or(unit)
}

/// The first word that is neither a flag nor a flag's value.
fn operand<'a>(arguments: &[&'a str]) -> Option<&'a str> {
    let before = std::iter::once(&"").chain(arguments);
    let mut pairs = arguments.iter().zip(before);
    let is_operand = |word: &str| word.starts_with(char::is_alphanumeric) && !word.contains('=');
    pairs.find(|(word, before)| is_operand(word) && !VALUE_FLAGS.contains(before)).map(|p| *p.0)
}

/// The values of a flag, written as `-u x`, `-xeu x`, `--unit x` or `--unit=x`.
fn flag_values<'a>(words: &[&'a str], short: char, long: &str) -> impl Iterator<Item = &'a str> {
    words.iter().enumerate().filter_map(move |(at, word)| {
        let is_short = word.starts_with('-') && !word.starts_with("--") && word.ends_with(short);
        let is_flag = is_short && word.len() <= 5 || *word == long;
        if is_flag {
            words.get(at + 1).copied()
        } else {
            word.strip_prefix(long)?.strip_prefix('=')
        }
    })
}
