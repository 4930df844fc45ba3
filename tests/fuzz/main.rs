//! Every parser, on mutated input, and on through what the commands make of the result.
//!
//! A plain run tries a few cases of one seed. `ROOFMARK_FUZZ=SECONDS` gives each target that long with
//! a new seed, and `ROOFMARK_FUZZ=SECONDS:SEED` with that one. Inputs that fail are saved under
//! `target/tmp/fuzz`, and a later campaign starts with them.

#[path = "../support/mod.rs"]
mod support;

mod campaign;
mod consumers;
mod found;
mod mutate;
mod seeds;
mod targets;
mod trial;
