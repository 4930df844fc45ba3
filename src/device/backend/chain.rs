//! A table of links that a pointer chase follows.

/// Wider than a cache line and the neighbour that a CPU fetches with it.
pub const LINK_WORDS: u64 = 32;

/// Every word of link `i` holds the number of the next link. They form one cycle through all links, in an order
/// that no prefetcher follows.
#[derive(Clone, Copy, Debug)]
pub struct Chain {
    /// A power of two, up to 2³².
    pub links: u64,
}

impl Chain {
    /// A linear congruential generator whose period is full for every power of two.
    const FACTOR: u32 = 1_664_525;
    const TERM: u32 = 1_013_904_223;

    pub fn mask(self) -> u32 {
        (self.links - 1) as u32
    }

    pub fn next(self, link: u32) -> u32 {
        link.wrapping_mul(Self::FACTOR).wrapping_add(Self::TERM) & self.mask()
    }

    /// Writes the part of the table that starts `offset` bytes in.
    pub fn write(self, offset: u64, bytes: &mut [u8]) {
        for (word, bytes) in (offset / 4..).zip(bytes.as_chunks_mut::<4>().0) {
            *bytes = self.next((word / LINK_WORDS) as u32).to_le_bytes();
        }
    }

    /// Walks of `hops` links, each starting where the last one ended, so that none finds its links in a cache.
    pub fn walks(self, hops: u32) -> impl Iterator<Item = Walk> {
        let (mask, gain) = (self.mask(), Self::FACTOR.wrapping_pow(hops));
        let from_zero = (0..hops).fold(0, |link, _| self.next(link));
        let after = move |start: &u32| Some(start.wrapping_mul(gain).wrapping_add(from_zero) & mask);
        std::iter::successors(Some(0), after).map(move |start| Walk { start, hops, mask, gain })
    }
}

/// One launch of a chase. It writes `(end − gain · start) & mask`, which is where a walk from link 0 ends: so all
/// launches give the same output, and only if they followed every link.
#[derive(Clone, Copy, Debug)]
#[repr(C)] // Kernels take it as an argument.
pub struct Walk {
    pub start: u32,
    pub hops: u32,
    /// Applied to each link that is read, so that a wrong one stays inside the table.
    pub mask: u32,
    pub gain: u32,
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn one_cycle_goes_through_every_link() {
        for links in [1, 2, 64, 1 << 14] {
            let cycle = std::iter::successors(Some(0), |link| Some(Chain { links }.next(*link)));
            assert!(cycle.take(links as usize).all_unique(), "{links}");
        }
    }

    #[test]
    fn each_walk_starts_where_the_last_one_ended() {
        let chain = Chain { links: 1 << 20 };
        for (walk, next) in chain.walks(37).take(5).tuple_windows() {
            assert_eq!((0..37).fold(walk.start, |link, _| chain.next(link)), next.start);
        }
    }
}
