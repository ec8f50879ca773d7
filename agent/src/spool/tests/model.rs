//! Random lives of an agent. Whatever happens, each line is counted once.

use super::*;

fn live(seed: u64, limits: Limits, disk_fails: bool) {
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut node, mut collector) = (Node::new(limits), Collector::default());
    for _ in 0..60 {
        match random.u8(..12) {
            0..4 => node.log(random.u64(..8)),
            4..7 => node.send(&mut collector, random.bool()),
            7 => node.spool().add(vec![success("etcd")], None, NOW),
            8 => node.start(),
            9 => {
                // Killed in the middle of a write.
                let whole = fs::metadata(node.file()).unwrap().len() as usize;
                node.log(3);
                node.damage(|bytes| bytes.truncate(random.usize(whole..=bytes.len())));
            }
            10 if disk_fails => node.fill_disk(),
            _ => node.spool().snapshot(),
        }
    }
    println!("seed {seed}");
    node.assert_each_line_counts_once(&mut collector);
}

#[test]
fn through_crashes_lost_acknowledgements_and_backlogs() {
    (0..40).for_each(|seed| live(seed, Limits { batch_bytes: 400, ..Limits::default() }, false));
}

#[test]
fn through_crashes_on_a_disk_that_fills() {
    (0..60).for_each(|seed| live(seed, Limits::default(), true));
}
