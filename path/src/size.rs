//! Finds the largest packet that a path carries.

/// So many probes must agree at the limit. Random loss is then unlikely to pass for one.
const REPEATS: usize = 3;

/// The largest size that `passes`, if that is `small` or more, and less than `full`.
///
/// `passes` sends one probe of that many bytes, and gives `None` if it cannot tell. The answer is
/// `None` too if `full` passes, if `small` does not, or if the probes disagree. It takes about
/// `log2(full - small) + 8` probes.
pub fn largest_passing(
    small: u32,
    full: u32,
    mut passes: impl FnMut(u32) -> Option<bool>,
) -> Option<u32> {
    if small >= full || passes(full)? || !passes(small)? {
        return None;
    }
    let (mut good, mut bad) = (small, full);
    while bad - good > 1 {
        let size = good.midpoint(bad);
        *if passes(size)? { &mut good } else { &mut bad } = size;
    }
    let agree = |_| passes(good) == Some(true) && passes(bad) == Some(false);
    (0..REPEATS).all(agree).then_some(good)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_every_limit_and_none_where_all_or_nothing_passes() {
        for limit in 500..1600 {
            let expected = (576..1500).contains(&limit).then_some(limit);
            assert_eq!(largest_passing(576, 1500, |size| Some(size <= limit)), expected);
        }
    }

    #[test]
    fn random_loss_seldom_passes_for_a_limit() {
        let mut random = fastrand::Rng::with_seed(1);
        let search = |_| largest_passing(576, 1500, |_| Some(random.f32() > 0.4));
        assert!((0..1000).filter_map(search).count() < 10);
    }
}
