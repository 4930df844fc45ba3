//! Turns a panic inside wgpu into a value. Waiting for a device that has been lost ends in one.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
}

/// Gives the panic's message as the error.
pub fn catching<T>(call: impl FnOnce() -> T) -> Result<T, String> {
    static HOOK: Once = Once::new();
    // A worker's own hook would end the process, and blame roofmark.
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_CATCHING.get() {
                usual(panic);
            }
        }));
    });
    IS_CATCHING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    IS_CATCHING.set(false);
    outcome
        .map_err(|payload| payload.downcast_ref::<String>().cloned().unwrap_or_else(|| "wgpu gave up".into()))
}
