//! All the causes, signals and noise, loaded and indexed.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::OnceLock;

use serde::Deserialize;

use crate::cause::Cause;
use crate::chain::Vocabulary;
use crate::file::{RuleFile, RulesError, Source};
use crate::matcher::Matcher;
use crate::rule::{Rule, SignalRules, Success};
use crate::validate;

const BUILTIN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/builtin.rs"));

/// Everything that firstfault knows about logs.
#[derive(Debug, Default)]
pub struct Catalog {
    /// Sorted by id.
    pub(crate) causes: Vec<Cause>,
    pub(crate) signals: Vec<SignalRules>,
    pub(crate) noise: Vec<Rule>,
    pub(crate) vocabulary: Vocabulary,
    /// Built on first use: a collector never needs it.
    matcher: OnceLock<Matcher>,
    version: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NoiseFile {
    pub(crate) noise: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SignalsFile {
    signal: Vec<SignalRules>,
}

impl Catalog {
    /// The catalog that is compiled in.
    #[expect(clippy::expect_used, reason = "a test loads the same files")]
    pub fn builtin() -> Self {
        Self::with_files(&[]).expect("the built-in catalog is valid")
    }

    /// The built-in catalog, with the files in `dirs` added or in place of their namesakes.
    pub fn load(dirs: &[PathBuf]) -> Result<Self, RulesError> {
        let files: Result<Vec<_>, _> = dirs.iter().map(|dir| RuleFile::read_dir(dir)).collect();
        Self::with_files(&files?.concat())
    }

    /// The built-in catalog, with `files` added or in place of their namesakes.
    pub fn with_files(files: &[RuleFile]) -> Result<Self, RulesError> {
        let mut catalog = Self::default();
        let mut digest = DefaultHasher::new();
        for source in sources(files) {
            (source.stem(), source.text).hash(&mut digest);
            catalog.add(source)?;
        }
        catalog.version = format!("{:016x}", digest.finish());
        for file in files {
            validate::usable(&catalog, file.into())?;
        }
        Ok(catalog)
    }

    fn add(&mut self, source: Source<'_>) -> Result<(), RulesError> {
        match source.stem() {
            "vocabulary" => self.vocabulary = source.parse()?,
            stem if stem.starts_with("signals") => {
                self.signals.extend(source.parse::<SignalsFile>()?.signal);
            }
            stem if stem.starts_with("noise") => {
                self.noise.extend(source.parse::<NoiseFile>()?.noise)
            }
            id => self.causes.push(Cause { id: id.to_owned(), ..source.parse()? }),
        }
        Ok(())
    }

    /// A digest of its files, to tell whether two processes know the same things.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Every cause, by id.
    pub fn causes(&self) -> &[Cause] {
        &self.causes
    }

    /// The cause with this id.
    pub fn cause(&self, id: &str) -> Option<&Cause> {
        let index = self.causes.binary_search_by(|cause| cause.id.as_str().cmp(id)).ok()?;
        self.causes.get(index)
    }

    /// The success with this name.
    pub fn success(&self, name: &str) -> Option<Success> {
        self.signals.iter().find(|signal| signal.name == name)?.as_success()
    }

    /// The causes that an edge names: one id, or `family.*`.
    pub fn causes_named<'a>(&'a self, edge: &'a str) -> impl Iterator<Item = &'a Cause> {
        self.causes.iter().filter(move |cause| match edge.strip_suffix('*') {
            Some(family) => cause.id.starts_with(family),
            None => cause.id == edge,
        })
    }

    /// Each kind of harmless line: an example, and why it is harmless.
    pub fn noise(&self) -> impl Iterator<Item = (&str, &str)> {
        self.noise.iter().filter_map(|rule| Some((rule.examples.first()?.as_str(), &*rule.reason)))
    }

    /// The literals, in lower case, of which a line must hold one to meet any rule.
    pub fn literals(&self) -> impl Iterator<Item = &[u8]> {
        self.matcher().literals()
    }

    pub(crate) fn matcher(&self) -> &Matcher {
        self.matcher.get_or_init(|| Matcher::new(self))
    }
}

/// The built-in files and `files`, in order of name, the last of each name only.
pub(crate) fn sources(files: &[RuleFile]) -> impl Iterator<Item = Source<'_>> {
    let builtin = BUILTIN.iter().map(|&(name, text)| Source { name, text });
    let all = builtin.chain(files.iter().map(Source::from));
    all.map(|source| (source.stem(), source)).collect::<BTreeMap<_, _>>().into_values()
}

impl<'a> From<&'a RuleFile> for Source<'a> {
    fn from(file: &'a RuleFile) -> Self {
        Self { name: &file.name, text: file.text.trim_start_matches('\u{feff}') }
    }
}
