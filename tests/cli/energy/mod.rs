//! `roofmark energy`: the binary on the test doubles, and its recommendations on made-up records.

mod advice;
mod measuring;
mod node;
mod restoring;
