//! The wgpu back end on Mesa's lavapipe, and how devices are chosen on made-up machines.

mod choosing;
mod faults;
mod judging;
mod lavapipe;
mod measuring;
