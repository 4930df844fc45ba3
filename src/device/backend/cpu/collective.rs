//! Collectives between pinned threads, each of which reads its peers' buffers directly.

use multiversion::multiversion;

use super::block::Block;
use super::team::Member;
use crate::domain::benchmark::collective::Collective;

pub struct Exchange {
    pub kind: Collective,
    pub send: Vec<Block>,
    pub receive: Vec<Block>,
    pub words_per_rank: usize,
}

impl Exchange {
    /// One rank's part of one operation, which ends when every rank has its result.
    ///
    /// # Safety
    /// All ranks must call this together, on distinct buffers as large as `kind` says.
    pub unsafe fn run(&self, member: &Member) {
        let (rank, size) = (member.index, self.words_per_rank);
        // Each rank starts with itself, so that they do not all read the same peer at once.
        let peers = (0..member.count).map(|distance| (rank + distance) % member.count);
        // SAFETY: a rank writes only its own buffer, and no block while a peer may read it.
        unsafe {
            let block = |buffer: &Block, index: usize| buffer.start::<f32>().add(index * size);
            let theirs =
                |buffer: &Block, index: usize| std::slice::from_raw_parts(block(buffer, index), size);
            let mine = |index: usize| std::slice::from_raw_parts_mut(block(&self.receive[rank], index), size);
            let contributions = peers.clone().map(|peer| theirs(&self.send[peer], rank));
            match self.kind {
                Collective::ReduceScatter => sum(contributions, mine(0)),
                Collective::AllReduce => {
                    sum(contributions, mine(rank));
                    member.barrier();
                    peers
                        .skip(1)
                        .for_each(|peer| mine(peer).copy_from_slice(theirs(&self.receive[peer], peer)));
                }
                Collective::AllGather => {
                    peers.for_each(|peer| mine(peer).copy_from_slice(theirs(&self.send[peer], 0)))
                }
                _ => peers.for_each(|peer| mine(peer).copy_from_slice(theirs(&self.send[peer], rank))),
            }
        }
        member.barrier();
    }
}

/// Works in pieces that stay in the innermost cache, so that the total goes to memory once.
fn sum<'a>(terms: impl Iterator<Item = &'a [f32]> + Clone, total: &mut [f32]) {
    const PIECE: usize = 2048;
    for (number, piece) in total.chunks_mut(PIECE).enumerate() {
        for (position, term) in terms.clone().enumerate() {
            let term = &term[number * PIECE..][..piece.len()];
            if position == 0 { piece.copy_from_slice(term) } else { add_to(piece, term) }
        }
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn add_to(total: &mut [f32], term: &[f32]) {
    total.iter_mut().zip(term).for_each(|(total, term)| *total += term);
}
