//! Two stages of reading side by side: one that needs no state, and one that takes its results in order.

use crate::Result;

/// The items of one list are taken while the next list is filled. It ends when `fill` adds none.
pub fn in_two_stages<T: Send>(
    mut fill: impl FnMut(&mut Vec<T>) + Send,
    mut take: impl FnMut(T) -> Result<()> + Send,
) -> Result<()> {
    let (mut ready, mut next) = (Vec::new(), Vec::new());
    fill(&mut ready);
    while !ready.is_empty() {
        // Each list moves to its own thread's stack. Side by side, every push would take a cache line from the other.
        let fill_next = || {
            let mut list = next;
            fill(&mut list);
            list
        };
        let (outcome, filled) = rayon::join(|| ready.drain(..).try_for_each(&mut take), fill_next);
        outcome?;
        (next, ready) = (ready, filled);
    }
    Ok(())
}
