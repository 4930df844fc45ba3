//! `roofmark run` and the commands around it, without a GPU.

mod bad_input;
mod cpu;
mod devices;
mod faults;
mod large_files;
mod limits;
mod roofline;
mod saving;
mod spec;
