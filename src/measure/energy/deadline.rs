//! Calls into a driver that may never return.

use std::sync::mpsc::{self, Sender};

use crate::base::units::Seconds;

/// A thread that makes calls in order, so that one which ran late cannot undo a later one.
pub struct Caller {
    calls: Sender<Box<dyn FnOnce() + Send>>,
    deadline: Seconds,
}

impl Caller {
    pub fn new(deadline: Seconds) -> Self {
        let (calls, queue) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        // Without the thread, every call fails.
        let _ = std::thread::Builder::new().spawn(move || queue.into_iter().for_each(|call| call()));
        Self { calls, deadline }
    }

    pub fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce() -> Result<T, String> + Send + 'static,
    ) -> Result<T, String> {
        let (reply, answer) = mpsc::channel();
        let _ = self.calls.send(Box::new(move || drop(reply.send(call()))));
        let silence = |_| Err(format!("the driver did not answer within {}", self.deadline));
        answer.recv_timeout(self.deadline.duration()).unwrap_or_else(silence)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stuck_call_is_given_up_and_is_not_overtaken() {
        let (mut caller, (release, stuck)) = (Caller::new(Seconds(0.001)), mpsc::channel::<()>());
        let (first, order) = mpsc::channel();
        let second = first.clone();
        let late = caller.call(move || Ok(first.send(("late", stuck.recv().is_err())).is_ok()));
        assert_eq!(late.unwrap_err(), "the driver did not answer within 1 ms");
        assert!(caller.call(move || Ok(second.send(("next", true)).is_ok())).is_err());
        drop(release);
        caller.deadline = Seconds(180.0);
        assert_eq!(caller.call(|| Ok(7)), Ok(7));
        assert_eq!(Vec::from_iter(order.try_iter()), [("late", true), ("next", true)]);
    }
}
