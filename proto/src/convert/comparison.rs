use firstfault_model::{Comparison, Difference, ValueCount};

use super::each;
use crate::v1;

impl From<Comparison> for v1::Comparison {
    fn from(comparison: Comparison) -> Self {
        let difference = |it: Difference| v1::Difference {
            attribute: it.attribute,
            value: it.value,
            shared_by: it.shared_by,
            others: each(it.others, |ValueCount { value, nodes }| v1::ValueCount { value, nodes }),
            differing: it.differing,
        };
        Self {
            cluster: comparison.cluster,
            node: comparison.node,
            other: comparison.other,
            role: comparison.role,
            compared_with: comparison.compared_with,
            differences: each(comparison.differences, difference),
            same: comparison.same,
        }
    }
}

impl From<v1::Comparison> for Comparison {
    fn from(wire: v1::Comparison) -> Self {
        let difference = |it: v1::Difference| Difference {
            attribute: it.attribute,
            value: it.value,
            shared_by: it.shared_by,
            others: each(it.others, |v1::ValueCount { value, nodes }| ValueCount { value, nodes }),
            differing: it.differing,
        };
        Self {
            cluster: wire.cluster,
            node: wire.node,
            other: wire.other,
            role: wire.role,
            compared_with: wire.compared_with,
            differences: each(wire.differences, difference),
            same: wire.same,
        }
    }
}
