//! Clocks are placed one by one, so an early choice can leave no true offset for a later clock. This adjusts them together.

use crate::thresholds::HOST_END_SPREAD_NS;

/// One side of a meeting or a message. No side can end before all have arrived.
#[derive(Clone, Copy)]
pub struct Side {
    /// Its position among the offsets.
    pub clock: usize,
    pub arrival: i64,
    pub end: i64,
}

/// The least offsets from `placed` upwards with which no effect comes before its cause. `None` if there are none near those,
/// as when clocks drift or a record is wrong.
pub fn mended(placed: &[i64], links: &[Vec<Side>]) -> Option<Vec<i64>> {
    const MOST_ROUNDS: usize = 16;
    let mut offsets = placed.to_vec();
    for _ in 0..MOST_ROUNDS {
        let mut has_moved = false;
        for sides in links {
            let last_arrival =
                sides.iter().map(|side| side.arrival.saturating_add(offsets[side.clock])).max()?;
            for side in sides {
                let least = last_arrival.saturating_sub(side.end);
                if least.saturating_sub(placed[side.clock]) > HOST_END_SPREAD_NS {
                    return None;
                }
                has_moved |= least > offsets[side.clock];
                offsets[side.clock] = offsets[side.clock].max(least);
            }
        }
        if !has_moved {
            return Some(offsets);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(from: usize, to: usize, lead: i64) -> Vec<Side> {
        vec![
            Side { clock: from, arrival: 0, end: i64::MAX },
            Side { clock: to, arrival: i64::MIN, end: lead },
        ]
    }

    #[test]
    fn a_move_passes_along_a_chain_and_a_circle_that_loses_time_moves_nothing() {
        let chain = [message(1, 2, 10), message(0, 1, -30)];
        assert_eq!(mended(&[0, 0, 0], &chain), Some(vec![0, 30, 20]));
        assert_eq!(mended(&[0, 40, 40], &chain), Some(vec![0, 40, 40]));
        assert_eq!(mended(&[0, 0], &[message(0, 1, -30), message(1, 0, 20)]), None);
    }
}
