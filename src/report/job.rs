//! What a job cannot tell, in the same words on the screen and on the page.

pub const POOR_FIT: &str = " A fit that misses by over 100% is not projected.";
pub const SINGLE_PAIR: &str = "a single pair cannot be compared with another";
pub const TWO_NODES: &str = " Of two nodes, a slow one would slow all pairs alike.";
