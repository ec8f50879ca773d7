//! Whether the kubelet will register under the name that the machine goes by.

use std::time::Duration;

use firstfault_model::Severity;
use jiff::Timestamp;

use super::Plan;
use crate::{CannotTell, Check, Condition, Machine};

pub(super) struct NodeName(pub(super) Plan);

impl Check for NodeName {
    fn name(&self) -> &'static str {
        "node name"
    }

    fn period(&self) -> Duration {
        Duration::MAX
    }

    fn run(&mut self, machine: &Machine, _: Timestamp) -> Result<Vec<Condition>, CannotTell> {
        // A credential that exists says more, and the check of certificates reads it.
        let inventory = machine.inventory();
        let kubeconfig = inventory.get("kubelet").and_then(|it| it.file("kubeconfig"));
        if kubeconfig.is_some_and(|path| machine.files.outside(path).exists()) {
            return Ok(Vec::new());
        }
        let given = self.0.node_name.clone();
        let given = given.or_else(|| machine.kernel.text("/proc/sys/kernel/hostname"));
        let given = given.as_deref().unwrap_or(&machine.node).trim();
        let name = given.to_lowercase();
        if name == given {
            return Ok(Vec::new());
        }
        // Only a warning: the credentials that kubeadm makes are in lower case too.
        let text = format!("this machine's name is {given}, and a node's name has no capitals");
        let condition = Condition::new("node.name-mismatch", given, text).with("will_be", name);
        Ok(vec![condition.with_severity(Severity::Warning)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{TestMachine, advice};
    use crate::{Mode, Purpose};

    #[test]
    fn capitals_matter_until_the_node_has_a_name_or_a_credential() {
        let test = TestMachine::new(Mode::Once);
        let run = |plan| test.run(&mut NodeName(plan), Timestamp::UNIX_EPOCH);
        let plan = Plan::new(Purpose::Join);
        assert_eq!(run(plan.clone()), []);
        test.write("/proc/sys/kernel/hostname", "WEB-1\n");
        let title = advice(&run(plan.clone())[0]).title;
        assert!(title.contains("as web-1") && title.contains("WEB-1"), "{title}");
        assert_eq!(run(Plan { node_name: Some("web-1".into()), ..plan.clone() }), []);
        test.write("/etc/kubernetes/kubelet.conf", "");
        assert_eq!(run(plan), []);
    }
}
