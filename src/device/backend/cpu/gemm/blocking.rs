//! Cuts a product into pieces that fit the caches, and into tasks that threads take in turn.

use std::ops::Range;

/// A product's size in the microkernel's own units.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub row_tiles: usize,
    pub column_tiles: usize,
    pub steps: usize,
}

/// A slab is a range of columns and of `k`, packed once and shared by all threads. A block is a
/// range of rows and of the slab's columns, which one thread packs the left operand for.
#[derive(Clone, Copy, Debug)]
pub struct Blocking {
    extent: Extent,
    column_slabs: usize,
    depth_slabs: usize,
    row_blocks: usize,
    /// The last so many row blocks go out as a half and two quarters each, so that threads finish together.
    tapered: usize,
    column_blocks: usize,
    pub packs_per_slab: usize,
}

pub struct Slab {
    pub column_tiles: Range<usize>,
    pub steps: Range<usize>,
}

impl Blocking {
    /// `limit` is the most that a slab may span in columns and steps, and a block in rows.
    pub fn new(extent: Extent, limit: Extent, threads: usize) -> Self {
        let column_slabs = extent.column_tiles.div_ceil(limit.column_tiles);
        let slab_width = extent.column_tiles / column_slabs;
        let row_blocks = extent.row_tiles.div_ceil(limit.row_tiles);
        // Columns are split only where rows are too few, as each part packs the same rows again.
        let column_blocks = (threads / row_blocks).clamp(1, slab_width);
        let row_blocks = row_blocks.next_multiple_of(threads.div_ceil(column_blocks)).min(extent.row_tiles);
        // Low blocks reuse the slab less, so most of the work stays in whole ones.
        let can_taper = row_blocks >= 2 * threads && extent.row_tiles / row_blocks >= 4;
        Self {
            extent,
            column_slabs,
            depth_slabs: extent.steps.div_ceil(limit.steps),
            row_blocks,
            tapered: if can_taper { threads } else { 0 },
            column_blocks,
            packs_per_slab: (4 * threads).min(slab_width),
        }
    }

    pub fn slabs(&self) -> usize {
        self.column_slabs * self.depth_slabs
    }

    pub fn blocks_per_slab(&self) -> usize {
        self.row_parts() * self.column_blocks
    }

    /// The most that any slab or block spans.
    pub fn largest(&self) -> Extent {
        Extent {
            row_tiles: self.extent.row_tiles.div_ceil(self.row_blocks),
            column_tiles: self.extent.column_tiles.div_ceil(self.column_slabs),
            steps: self.extent.steps.div_ceil(self.depth_slabs),
        }
    }

    pub fn slab(&self, index: usize) -> Slab {
        Slab {
            column_tiles: part(0..self.extent.column_tiles, self.column_slabs, index / self.depth_slabs),
            steps: part(0..self.extent.steps, self.depth_slabs, index % self.depth_slabs),
        }
    }

    /// The column tiles that one packing task covers.
    pub fn pack(&self, slab: &Slab, index: usize) -> Range<usize> {
        part(slab.column_tiles.clone(), self.packs_per_slab, index)
    }

    /// The row tiles and the column tiles of a block.
    pub fn block(&self, slab: &Slab, index: usize) -> (Range<usize>, Range<usize>) {
        (
            self.rows(index % self.row_parts()),
            part(slab.column_tiles.clone(), self.column_blocks, index / self.row_parts()),
        )
    }

    fn row_parts(&self) -> usize {
        self.row_blocks + 2 * self.tapered
    }

    fn rows(&self, index: usize) -> Range<usize> {
        let block = |number| part(0..self.extent.row_tiles, self.row_blocks, number);
        let whole_blocks = self.row_blocks - self.tapered;
        let Some(piece) = index.checked_sub(whole_blocks) else { return block(index) };
        let rows = block(whole_blocks + piece % self.tapered);
        match piece / self.tapered {
            0 => part(rows, 2, 0),
            turn => part(rows, 4, turn + 1),
        }
    }
}

fn part(whole: Range<usize>, parts: usize, index: usize) -> Range<usize> {
    let edge = |index: usize| whole.start + whole.len() * index / parts;
    edge(index)..edge(index + 1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn extent(most: usize) -> impl Strategy<Value = Extent> {
        (1..most, 1..most, 1..most).prop_map(|(row_tiles, column_tiles, steps)| Extent {
            row_tiles,
            column_tiles,
            steps,
        })
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn every_tile_gets_every_step_once(whole in extent(40), limit in extent(12), threads in prop_oneof![1..4usize, 1..70usize]) {
            let blocking = Blocking::new(whole, limit, threads);
            let mut next_step = vec![vec![0; whole.column_tiles]; whole.row_tiles];
            for slab in (0..blocking.slabs()).map(|index| blocking.slab(index)) {
                let packed = (0..blocking.packs_per_slab).flat_map(|index| blocking.pack(&slab, index));
                prop_assert!(packed.eq(slab.column_tiles.clone()));
                for (rows, columns) in (0..blocking.blocks_per_slab()).map(|index| blocking.block(&slab, index)) {
                    prop_assert!((1..=blocking.largest().row_tiles.min(limit.row_tiles)).contains(&rows.len()));
                    for row in &mut next_step[rows] {
                        prop_assert!(row[columns.clone()].iter().all(|next| *next == slab.steps.start));
                        row[columns.clone()].fill(slab.steps.end);
                    }
                }
            }
            prop_assert!(next_step.concat().iter().all(|next| *next == whole.steps));
        }
    }
}
