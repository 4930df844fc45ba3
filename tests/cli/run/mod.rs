//! The binary, as a user runs it.

mod bad_input;
mod devices;
mod faults;
mod large_files;
mod limits;
mod roofline;
mod run;
mod saving;
mod spec;
