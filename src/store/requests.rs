//! Cutting writes into requests.

/// Cassandra charges mostly by the request, so players' small writes share one. The bounds are those
/// past which it warns of a batch over several partitions.
pub fn shared<T>(players: &[T], bytes: impl Fn(&T) -> usize) -> impl Iterator<Item = &[T]> {
    const PLAYERS: usize = 10;
    const BYTES: usize = 4000;
    cut(players, BYTES, move |player| bytes(player).max(BYTES / PLAYERS))
}

/// Runs that weigh at most `limit`, or hold one item.
pub fn cut<T>(mut items: &[T], limit: usize, weight: impl Fn(&T) -> usize) -> impl Iterator<Item = &[T]> {
    let mut weights = items.iter().map(weight).peekable();
    std::iter::from_fn(move || {
        let mut total = weights.next()?;
        let mut count = 1;
        while let Some(weight) = weights.next_if(|weight| total + weight <= limit) {
            total += weight;
            count += 1;
        }
        items.split_off(..count)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_writes_share_a_request_and_a_large_one_goes_alone() {
        let sizes = |bytes: &[usize]| Vec::from_iter(shared(bytes, |bytes| *bytes).map(<[_]>::len));
        assert_eq!(sizes(&[]), [0; 0]);
        assert_eq!(sizes(&[1; 12]), [10, 2]);
        assert_eq!(sizes(&[2000, 2000, 2000, 2001, 9000, 1]), [2, 1, 1, 1, 1]);
    }
}
