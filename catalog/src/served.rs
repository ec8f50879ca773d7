//! The lines in which the API server tells of one request: a trace, an access log or a timeout.
//!
//! Their URLs and user agents are whatever a client sent. So no rule may see those parts, and they
//! reach people only as a few plain words.

use std::borrow::Cow;
use std::net::IpAddr;

use firstfault_model::{Kind, Signal};

use crate::chain::split_port;
use crate::signal;

/// What the prefilter needs to pass a trace. Rules match the other lines that count.
pub(crate) const TRACE_ENDING: &str = "(total time: ";
const CLIENTS_FIELDS: [&str; 3] = ["audit-id:", "url:", "user-agent:"];
const LONGEST_HEADER: usize = 80;
const LONGEST_NAME: usize = 64;
/// A watch is meant to be long.
const LONG_RUNNING: [&str; 3] = ["WATCH", "WATCHLIST", "CONNECT"];
/// Every node renews one all the time, so they are the first to be slow, and never why.
const HEARTBEATS: &str = "leases";

/// One request, as a line tells of it.
#[derive(Debug, Default)]
pub(crate) struct ServedRequest<'l> {
    /// The line without what the client chose.
    pub(crate) servers_words: Cow<'l, str>,
    /// Whether it was slow, refused or timed out.
    has_suffered: bool,
    verb: &'l str,
    url: &'l str,
    agent: Option<&'l str>,
    address: &'l str,
}

impl<'l> ServedRequest<'l> {
    pub(crate) fn parse(line: &'l str) -> Option<Self> {
        let header = &line.as_bytes()[..line.len().min(LONGEST_HEADER)];
        let is_klog = matches!(header, [b'I' | b'W' | b'E', b'0' | b'1', ..]);
        let start = memchr::memchr(b']', header).filter(|_| is_klog).map_or(0, |end| end + 1);
        let text = line[start..].trim_start();
        // One that holds a client's words and cannot be taken apart says nothing.
        if text.starts_with("Trace[") {
            let has_clients_words = CLIENTS_FIELDS.iter().any(|field| text.contains(field));
            Self::of_trace(text).or_else(|| has_clients_words.then(Self::default))
        } else if text.starts_with("\"HTTP\" ") {
            Some(Self::of_access_log(text).unwrap_or_default())
        } else {
            Self::of_timeout(text)
        }
    }

    /// `Trace[1]: "List" client:IP,url:PATH,user-agent:ANY,verb:LIST (DATE) (total time: 9ms):`
    fn of_trace(text: &'l str) -> Option<Self> {
        let (head, steps) = text.rsplit_once(TRACE_ENDING)?;
        let (_, name) = head.split_once('"')?;
        let (name, fields) = name.split_once('"')?;
        let fields = fields.rsplit_once(" (").map_or(fields, |(fields, _date)| fields);
        // A client's words can pass for a field. That only names another client, as any can do.
        let field = |key: &str| {
            let mut values = fields.trim_start().rsplit(',').filter_map(|it| it.strip_prefix(key));
            values.next().unwrap_or_default()
        };
        let (verb, agent) = (field("verb:"), field("user-agent:"));
        (!agent.is_empty() || fields.contains("user-agent:")).then(|| Self {
            servers_words: steps.into(),
            has_suffered: true,
            verb: if verb.is_empty() { name } else { verb },
            url: field("url:"),
            agent: Some(agent),
            address: field("client:"),
        })
    }

    /// `"HTTP" verb="LIST" URI="URL" latency="1s" userAgent="ANY" srcIP="IP:PORT" resp=429`
    fn of_access_log(text: &'l str) -> Option<Self> {
        let (url, status) = (value(text, "URI")?, value(text, "resp").unwrap_or_default());
        // An eviction is refused with the same status, by its disruption budget.
        let is_eviction = url.split('?').next().is_some_and(|path| path.ends_with("/eviction"));
        let has_suffered = status == "429" && !is_eviction;
        Some(Self {
            servers_words: if is_eviction {
                "".into()
            } else {
                format!("HTTP resp={status}").into()
            },
            has_suffered,
            verb: value(text, "verb")?,
            url,
            agent: value(text, "userAgent"),
            address: value(text, "srcIP").unwrap_or_default(),
        })
    }

    /// `"Timeout or abort while handling" method="GET" URI="URL"`, or what its handler did after that.
    fn of_timeout(text: &'l str) -> Option<Self> {
        const WORDS: [&str; 2] = ["timeout or abort while handling", "post-timeout activity"];
        let start = text.trim_start_matches("\"Unhandled Error\" err=").trim_start_matches('"');
        let begins =
            |it: &&str| start.get(..it.len()).is_some_and(|own| own.eq_ignore_ascii_case(it));
        let words = WORDS.into_iter().find(begins)?;
        let [verb, url] = ["method", "URI"].map(|key| value(text, key).unwrap_or_default());
        Some(Self { servers_words: words.into(), has_suffered: true, verb, url, ..Self::default() })
    }

    /// What counts this request against its client, if it shows load.
    pub(crate) fn signal(&self) -> Option<Signal> {
        let (resource, is_collection) = resource(self.url).filter(|_| self.has_suffered)?;
        let verb = match plain(self.verb).to_uppercase() {
            verb if verb == "GET" && is_collection => "LIST".to_owned(),
            verb => verb,
        };
        let is_watch = self.url.split(['?', '&']).any(|it| matches!(it, "watch=true" | "watch=1"));
        if is_watch || LONG_RUNNING.contains(&&*verb) || resource == HEARTBEATS && !is_collection {
            return None;
        }
        let mut subject = format!("{verb} {}", plain(resource));
        if let Some(agent) = self.agent {
            subject += &format!(" from \"{}\"", plain(agent));
        }
        let ip = self.address.parse::<IpAddr>().or_else(|_| split_port(self.address).0.parse());
        subject.extend(ip.map(|ip| format!("{}{ip}", signal::BEFORE_ADDRESS)));
        let name =
            if self.agent.is_some() { signal::SLOW_REQUEST } else { signal::TIMED_OUT_REQUEST };
        Some(Signal { kind: Kind::Success, name: name.to_owned(), subject, ..Signal::default() })
    }
}

/// The value of `key=value` or `key="value"`. Words inside another's quotes are no key.
fn value<'l>(mut text: &'l str, key: &str) -> Option<&'l str> {
    loop {
        let (before, rest) = text.split_once('=')?;
        let (value, after) = match rest.strip_prefix('"') {
            Some(quoted) => {
                let mut is_escaped = false;
                quoted.split_once(|c| {
                    let is_end = c == '"' && !is_escaped;
                    is_escaped = c == '\\' && !is_escaped;
                    is_end
                })?
            }
            None => rest.split_once(' ').unwrap_or((rest, "")),
        };
        if before.rsplit(' ').next() == Some(key) {
            return Some(value);
        }
        text = after;
    }
}

/// The resource in an API's `url`, and whether that is all of them rather than one.
fn resource(url: &str) -> Option<(&str, bool)> {
    let parts: Vec<_> = url.split('?').next()?.split('/').filter(|it| !it.is_empty()).collect();
    let (["api", _, rest @ ..] | ["apis", _, _, rest @ ..]) = &parts[..] else { return None };
    match rest {
        ["namespaces", _, resource, name @ ..] | [resource, name @ ..] => {
            Some((resource, name.is_empty()))
        }
        [] => None,
    }
}

/// The first word of `text`, as far as it is plain.
fn plain(text: &str) -> &str {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./+".contains(c);
    let word = text.split(|c| !is_plain(c)).next().unwrap_or_default();
    &word[..word.len().min(LONGEST_NAME)]
}
