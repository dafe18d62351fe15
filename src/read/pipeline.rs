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
        let (outcome, ()) = rayon::join(|| ready.drain(..).try_for_each(&mut take), || fill(&mut next));
        outcome?;
        std::mem::swap(&mut ready, &mut next);
    }
    Ok(())
}
