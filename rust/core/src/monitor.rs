//! Progress and cancellation, shared between the workers and whoever waits for them.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use crate::{Error, Result};

/// Lets another thread watch and stop a long computation.
#[derive(Debug, Default)]
pub struct Monitor {
    cancelled: AtomicBool,
    finished: AtomicUsize,
}

impl Monitor {
    /// Makes the computation return [`Error::Cancelled`] at its next chunk of loci.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// How many jobs have finished.
    pub fn finished(&self) -> usize {
        self.finished.load(Relaxed)
    }

    pub(crate) fn finish_one(&self) {
        self.finished.fetch_add(1, Relaxed);
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }
}
