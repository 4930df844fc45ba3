//! What a memory test writes into each 64-bit cell.

/// Cell `i` holds `((first + i) · factor) ^ flip`.
#[derive(Clone, Copy, Debug)]
#[repr(C)] // Kernels take it as an argument.
pub struct Cells {
    pub first: u64,
    pub factor: u64,
    pub flip: u64,
}

impl Cells {
    pub fn skip(self, cells: u64) -> Self {
        Self { first: self.first + cells, ..self }
    }

    pub fn values(self) -> impl Iterator<Item = u64> {
        (self.first..).map(move |cell| cell.wrapping_mul(self.factor) ^ self.flip)
    }
}
