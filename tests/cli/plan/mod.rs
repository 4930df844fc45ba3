//! `roofmark plan`.

mod carbon;
mod power;
mod storage;

mod reliability;
mod training;
