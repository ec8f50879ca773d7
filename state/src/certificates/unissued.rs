//! Servers that have asked the cluster for a certificate, and have none. Nothing is logged until
//! someone dials one.

use std::path::Path;

use super::ends::End;
use crate::Condition;

pub(super) fn find(ends: &[End]) -> impl Iterator<Item = Condition> {
    let waiting = ends.iter().filter(|end| {
        end.rotates && end.own.is_none() && !end.listens.is_empty() && end.owner.process.is_some()
    });
    waiting.filter_map(|end| {
        let (component, path) = (end.component(), end.kind.rotated.first()?);
        // Its client certificate shows that this is the folder it uses, and that we can read it.
        let mut others = ends.iter().filter(|other| other.component() == component);
        let is_beside = |place: &str| Path::new(place).parent() == Path::new(path).parent();
        others.find(|other| other.own.as_ref().is_some_and(|own| is_beside(&own.place)))?;
        let text = format!("{component} asks the cluster for its serving certificate: no {path}");
        Some(Condition::new("cert.csr-pending", "", text).of(component))
    })
}
