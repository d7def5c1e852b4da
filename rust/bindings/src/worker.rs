//! Runs core work off the calling thread, which stays free to report progress and see Ctrl-C.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use admixk_core::{Error, Monitor, ThreadPool, thread_pool};
use pyo3::prelude::*;

pyo3::import_exception!(admixk.errors, AdmixkError);

const POLL: Duration = Duration::from_millis(50);

/// The one place where core errors become Python exceptions.
pub fn raise(error: Error) -> PyErr {
    AdmixkError::new_err(error.to_string())
}

/// Runs `work` on a pool of its own, without the GIL. `progress` is called with the number of
/// finished jobs whenever that changes. An exception from it, or a signal, cancels the work.
pub fn run<R: Send>(
    py: Python<'_>,
    threads: Option<usize>,
    progress: Option<&Py<PyAny>>,
    work: impl FnOnce(&ThreadPool, &Monitor) -> admixk_core::Result<R> + Send,
) -> PyResult<R> {
    let monitor = &Monitor::default();
    let mut reported = 0;
    let mut attend = |py: Python<'_>| {
        py.check_signals()?;
        let finished = monitor.finished();
        match progress {
            Some(callback) if std::mem::replace(&mut reported, finished) != finished => {
                callback.call1(py, (finished,)).map(drop)
            }
            _ => Ok(()),
        }
    };
    py.detach(|| {
        let pool = &thread_pool(threads).map_err(raise)?;
        std::thread::scope(|scope| {
            // The channel carries nothing: it disconnects when the work ends, however it ends.
            let (alive, ended) = mpsc::channel::<()>();
            let worker = scope.spawn(move || {
                let _alive = alive;
                pool.install(|| work(pool, monitor))
            });
            loop {
                let running = ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout);
                Python::attach(&mut attend).inspect_err(|_| monitor.cancel())?;
                if !running {
                    return worker
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                        .map_err(raise);
                }
            }
        })
    })
}
