//! What a line with no envelope looks like.

use super::command;
use super::wrap::Break;
use crate::format::tool;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// It has a header, such as klog's.
    Headed,
    Kubeadm,
    EventRow,
    /// A command's own report of its failure.
    ToolError,
    Crash,
    Status,
    /// The heading of a table.
    Table,
    /// A command or a heading, with the program whose lines follow.
    Command(String),
    /// Prose, a table's row, or the rest of a wrapped line.
    Plain,
}

impl Kind {
    pub(crate) fn of(text: &str, has_header: bool, is_event_row: bool) -> Self {
        match text {
            _ if tool::is_kubeadm(text) => Self::Kubeadm,
            _ if has_header => Self::Headed,
            _ if is_event_row => Self::EventRow,
            _ if tool::is_error(text) => Self::ToolError,
            _ if tool::is_crash(text) => Self::Crash,
            _ if tool::is_status(text) => Self::Status,
            _ if tool::is_table_heading(text) => Self::Table,
            _ => command::introduces(text).map_or(Self::Plain, Self::Command),
        }
    }

    /// Whether a line of this kind belongs to the record before `seam`.
    pub(crate) fn continues(&self, seam: &Break<'_>) -> bool {
        match self {
            Self::Plain => seam.before.is_empty() || seam.is_wrap(),
            // kubeadm quotes crictl's lines, header and all.
            Self::Headed => seam.before.is_empty() || seam.before.ends_with(" output:"),
            Self::Crash => seam.before.is_empty(),
            // These phrases also come in the middle of other programs' errors.
            Self::ToolError => {
                let is_introduced = seam.before.ends_with([':', '=']) && seam.previous.is_log;
                let is_broken = seam.previous.is_log && seam.is_at_edge() || seam.is_mid_sentence();
                seam.before.is_empty() || is_broken || is_introduced && seam.is_wrap()
            }
            _ => false,
        }
    }
}
