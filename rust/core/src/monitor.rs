//! Cancellation, shared between the workers and whoever waits for them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::{Error, Result};

/// Lets another thread stop a long computation.
#[derive(Debug, Default)]
pub struct Monitor {
    cancelled: AtomicBool,
}

impl Monitor {
    /// Makes the computation return [`Error::Cancelled`] at its next chunk of loci.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }
}
