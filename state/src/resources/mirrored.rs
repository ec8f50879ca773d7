//! Runs checks in the mirror, on behalf of the packaged agent.
//!
//! That agent is not root and does not see the real `/var/lib`. The mirror is and does, so it writes
//! each answer to a file in its copy of that folder. The agent can ask it for nothing.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::{CannotTell, Check, Condition, Machine};

/// Where the packaged agent finds the mirror's answers, below `/`. It exists only inside its unit.
pub const MIRRORED_DIR: &str = "var/lib/firstfault-mirror";
/// How the unit's copy shows in `mountinfo`: its place within `/run`, and its mount point.
const COPY_MOUNT: [&str; 2] = ["/firstfault-mirror/var/lib", "/var/lib"];
/// Each file is padded to this size and rewritten in place, so a full `/run` can still be reported.
const FILE_SIZE: usize = 8 << 10;
const SHORTEST_PERIOD: Duration = Duration::from_millis(2500);
const STALE_AFTER: SignedDuration = SignedDuration::from_mins(2);

type Answer = Result<Vec<Condition>, CannotTell>;

/// The checks that the mirror runs. Each writes its answers to a file in `folder`.
pub fn mirror_checks(folder: &Path) -> io::Result<Vec<Box<dyn Check>>> {
    fs::create_dir_all(folder)?;
    let publish = |check| Ok(Box::new(Publisher::new(check, folder)?) as Box<dyn Check>);
    super::unsandboxed_checks().into_iter().map(publish).collect()
}

/// `check`, or the mirror's answers to it where there are any.
pub(super) fn prefer_mirror(check: Box<dyn Check>) -> Box<dyn Check> {
    Box::new(Subscriber { check, is_mirrored: None })
}

struct Publisher {
    check: Box<dyn Check>,
    file: File,
}

impl Publisher {
    fn new(check: Box<dyn Check>, folder: &Path) -> io::Result<Self> {
        let publisher = Self { file: File::create(folder.join(check.name()))?, check };
        publisher.write(&Err(CannotTell::Yet))?;
        Ok(publisher)
    }

    fn write(&self, answer: &Answer) -> io::Result<()> {
        let mut bytes = serde_json::to_vec(answer)?;
        bytes.resize(bytes.len().max(FILE_SIZE), b' ');
        self.file.lock()?;
        let written = self.file.write_all_at(&bytes, 0);
        let written = written.and_then(|()| self.file.set_len(bytes.len() as u64));
        self.file.unlock().and(written)
    }
}

impl Check for Publisher {
    fn name(&self) -> &'static str {
        self.check.name()
    }

    fn period(&self) -> Duration {
        self.check.period()
    }

    fn run(&mut self, machine: &Machine, now: Timestamp) -> Answer {
        let answer = self.check.run(machine, now);
        // After a failure the file grows old, and the agent says so.
        _ = self.write(&answer);
        answer
    }
}

struct Subscriber {
    check: Box<dyn Check>,
    /// Known from the first run on.
    is_mirrored: Option<bool>,
}

impl Check for Subscriber {
    fn name(&self) -> &'static str {
        self.check.name()
    }

    fn period(&self) -> Duration {
        let period = self.check.period();
        // The mirror's own period has passed already.
        if self.is_mirrored == Some(true) { (period / 2).max(SHORTEST_PERIOD) } else { period }
    }

    fn run(&mut self, machine: &Machine, now: Timestamp) -> Answer {
        if !*self.is_mirrored.get_or_insert_with(|| is_sandboxed(machine)) {
            return self.check.run(machine, now);
        }
        read(&machine.files.outside(MIRRORED_DIR).join(self.name()), now).unwrap_or_else(|error| {
            let advice = "see `systemctl status firstfault-mirror`";
            Err(CannotTell::Blind(format!("no readings from the mirror ({error}); {advice}")))
        })
    }
}

/// Whether our `/var/lib` is the mirror's copy. Looking into it would not do: the real one may hang.
fn is_sandboxed(machine: &Machine) -> bool {
    let mounts = super::read(machine, "/proc/self/mountinfo").unwrap_or_default();
    mounts.lines().any(|line| line.split(' ').skip(3).take(2).eq(COPY_MOUNT))
}

fn read(path: &Path, now: Timestamp) -> io::Result<Answer> {
    let file = File::open(path)?;
    file.lock_shared()?;
    let written = Timestamp::try_from(file.metadata()?.modified()?).map_err(io::Error::other)?;
    if now.duration_since(written) > STALE_AFTER {
        return Err(io::Error::other("the last is over 2 minutes old"));
    }
    // This stops at the padding.
    let mut answers = serde_json::Deserializer::from_reader(BufReader::new(file)).into_iter();
    Ok(answers.next().ok_or(io::ErrorKind::UnexpectedEof)??)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Mode;
    use crate::testing::TestMachine;

    struct Fixed(Answer);

    impl Check for Fixed {
        fn name(&self) -> &'static str {
            "fixed"
        }

        fn period(&self) -> Duration {
            Duration::ZERO
        }

        fn run(&mut self, _: &Machine, _: Timestamp) -> Answer {
            self.0.clone()
        }
    }

    #[test]
    fn a_sandboxed_agent_repeats_the_mirror_until_that_falls_silent() {
        let test = TestMachine::new(Mode::Watch);
        let (machine, now) = (&test.machine, Timestamp::now());
        let folder = machine.files.outside(MIRRORED_DIR);
        let start = || prefer_mirror(Box::new(Fixed(Ok(vec![]))));
        assert_eq!(start().run(machine, now), Ok(vec![]));

        let mount = "9 1 0:24 /firstfault-mirror/var/lib /var/lib ro - tmpfs tmpfs rw\n";
        test.write("/proc/self/mountinfo", mount);
        let mut agent = start();
        fs::create_dir_all(&folder).unwrap();
        let mut mirror = Publisher::new(Box::new(Fixed(Ok(vec![]))), &folder).unwrap();
        assert_eq!(agent.run(machine, now), Err(CannotTell::Yet));
        for text in ["x".repeat(3 * FILE_SIZE), "short".to_owned()] {
            mirror.check = Box::new(Fixed(Ok(vec![Condition::new("host.disk-full", "/", text)])));
            assert_eq!(mirror.run(machine, now), agent.run(machine, now));
        }
        let later = now + SignedDuration::from_hours(1);
        assert!(matches!(agent.run(machine, later), Err(CannotTell::Blind(_))));
    }
}
