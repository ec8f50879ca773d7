//! The rows of `secrets.toml`, and the indexes over them. That file explains each key.

use std::sync::LazyLock;

use serde::Deserialize;

use super::lookup::{Anchor, Literals, Names};

pub(super) const SOURCE: &str = include_str!("../../secrets.toml");

/// Read when the first line passes the prefilter.
pub(super) static TABLE: LazyLock<Table> =
    LazyLock::new(|| Table::new(toml::from_str(SOURCE).expect("a test reads secrets.toml")));

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rows {
    pub(super) data: Vec<Data>,
    pub(super) syntax: Vec<Syntax>,
    pub(super) name: Vec<Name>,
    pub(super) token: Vec<Token>,
    pub(super) phrase: Vec<Phrase>,
    pub(super) command: Vec<Command>,
}

/// A part of a line that carries a workload's own data.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Data {
    fields: Vec<String>,
    after: Vec<String>,
    before: Vec<String>,
    pub(super) from: Vec<String>,
    pub(super) until: Option<String>,
    pub(super) only_with: Vec<String>,
    pub(super) unless_with: Vec<String>,
    pub(super) unless_begins: Vec<String>,
}

/// A secret that a parser of its own finds.
#[derive(Debug, Deserialize)]
pub(super) struct Syntax {
    marks: Vec<String>,
    parser: Parser,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Parser {
    Url,
    RelativeUrl,
    EncodedUrl,
    EncodedField,
    Dsn,
    SignedQuery,
    BootstrapToken,
    Pem,
    EncodedWord,
    EntraSecret,
}

/// Names of variables, fields and flags whose value is a secret.
#[derive(Debug, Deserialize)]
pub(super) struct Name {
    holds: Holds,
    #[serde(default)]
    names: Vec<String>,
    #[serde(default)]
    last_words: Vec<String>,
    #[serde(default)]
    endings: Vec<String>,
}

/// What a name says of its value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Holds {
    /// People choose the value, so it may look like anything.
    Password,
    /// A machine chose the value.
    Token,
    /// The value is an HTTP header's, and may be several words.
    Header,
    /// The value may instead be the name of a Kubernetes object.
    SecretOrName,
    /// The value is usually something else, such as the key of a map.
    Anything,
}

/// Tokens that begin with their issuer's prefix.
#[derive(Debug, Deserialize)]
pub(super) struct Token {
    prefixes: Vec<String>,
    pub(super) min_length: usize,
    #[serde(default)]
    pub(super) also_has: String,
    #[serde(default)]
    pub(super) unbroken: bool,
}

/// Words that a secret follows.
#[derive(Debug, Deserialize)]
pub(super) struct Phrase {
    after: Vec<String>,
    #[serde(default)]
    pub(super) skip: usize,
    #[serde(default)]
    pub(super) pairs: bool,
}

/// The flags by which programs take credentials.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Command {
    pub(super) programs: Vec<String>,
    pub(super) flags: Vec<String>,
    pub(super) separators: String,
    pub(super) variables: bool,
}

/// What a literal means to the search for a workload's data. Numbers are those of rows.
#[derive(Debug, Clone, Copy)]
pub(super) enum DataMark {
    Sign,
    After(usize),
    Before(usize),
}

/// What a literal means to the search for secrets. Numbers are those of rows.
#[derive(Debug, Clone, Copy)]
pub(super) enum SecretMark {
    Syntax(Parser),
    Token(usize),
    Phrase(usize),
    Program(usize),
    /// A command's flag that has no dash.
    Keyword(usize),
    Sign,
    Dash,
}

#[derive(Debug)]
pub(super) struct Table {
    pub(super) rows: Rows,
    pub(super) data_marks: Literals<DataMark>,
    pub(super) data_fields: Names<(usize, Anchor)>,
    pub(super) secret_marks: Literals<SecretMark>,
    pub(super) secret_names: Names<Holds>,
}

impl Table {
    fn new(rows: Rows) -> Self {
        let (mut data_marks, mut data_fields) = (Literals::default(), Names::default());
        for (index, row) in rows.data.iter().enumerate() {
            data_marks.add(&row.after, DataMark::After(index));
            data_marks.add(&row.before, DataMark::Before(index));
            for anchor in [Anchor::Whole, Anchor::LastWords] {
                data_fields.add(&row.fields, anchor, (index, anchor));
            }
        }
        data_marks.add(&["=", ":"], DataMark::Sign);

        let (mut secret_marks, mut secret_names) = (Literals::default(), Names::default());
        for row in &rows.syntax {
            secret_marks.add(&row.marks, SecretMark::Syntax(row.parser));
        }
        for (index, row) in rows.token.iter().enumerate() {
            secret_marks.add(&row.prefixes, SecretMark::Token(index));
        }
        for (index, row) in rows.phrase.iter().enumerate() {
            secret_marks.add(&row.after, SecretMark::Phrase(index));
        }
        for (index, row) in rows.command.iter().enumerate() {
            secret_marks.add(&row.programs, SecretMark::Program(index));
            let keywords: Vec<_> = row.flags.iter().filter(|flag| !flag.starts_with('-')).collect();
            secret_marks.add(&keywords, SecretMark::Keyword(index));
        }
        secret_marks.add(&["=", ":", ">"], SecretMark::Sign);
        secret_marks.add(&["-"], SecretMark::Dash);
        for row in &rows.name {
            secret_names.add(&row.names, Anchor::Whole, row.holds);
            secret_names.add(&row.last_words, Anchor::LastWords, row.holds);
            secret_names.add(&row.endings, Anchor::Ending, row.holds);
        }
        Self { rows, data_marks, data_fields, secret_marks, secret_names }
    }
}
