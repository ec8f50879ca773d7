//! Bounds the templates that are passed on, so that ever new lines cost no more than a few do.

use firstfault_model::{Event, Severity, Trust};

/// In seconds.
const WINDOW: i64 = 10;
/// In one window, of each class.
const MOST_TEMPLATES: usize = 32;

/// The templates of the present window. Tenants' lines, lesser lines and errors each have their
/// own room, so that none can crowd out a graver one.
#[derive(Debug, Default)]
pub(crate) struct TemplateLimit {
    window: i64,
    by_class: [Vec<u64>; 4],
}

impl TemplateLimit {
    /// Whether there is room for the template of `event`. Only a paste has lines with no time.
    pub(crate) fn admits(&mut self, event: &Event) -> bool {
        let attributes = &event.signal.attributes;
        let (Some(template), Some(time)) = (attributes.template, event.last) else { return true };
        let window = time.as_second() / WINDOW;
        if std::mem::replace(&mut self.window, window) != window {
            self.by_class.iter_mut().for_each(Vec::clear);
        }
        let admitted = &mut self.by_class[match (attributes.trust, attributes.severity) {
            (Trust::Tenant, _) => 0,
            (_, None | Some(Severity::Info)) => 1,
            (_, Some(Severity::Warning)) => 2,
            (_, Some(Severity::Critical)) => 3,
        }];
        if admitted.len() < MOST_TEMPLATES && !admitted.contains(&template.id) {
            admitted.push(template.id);
        }
        admitted.contains(&template.id)
    }
}
