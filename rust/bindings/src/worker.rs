//! Runs core work off the calling thread, which stays free to take results and see Ctrl-C.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use admixk_core::{Error, Monitor, thread_pool};
use pyo3::prelude::*;

pyo3::import_exception!(admixk.errors, AdmixkError);
pyo3::import_exception!(admixk.errors, Stopped);

const POLL: Duration = Duration::from_millis(50);

/// The one place where core errors become Python exceptions.
pub fn raise(error: Error) -> PyErr {
    match error {
        Error::Exhausted(message) => Stopped::new_err(message),
        _ => AdmixkError::new_err(error.to_string()),
    }
}

pub fn require(holds: bool, message: &str) -> PyResult<()> {
    if holds { Ok(()) } else { Err(raise(Error::Invalid(message.into()))) }
}

/// Runs `work` on a pool of its own, without the GIL. A signal cancels it.
pub fn run<R: Send>(
    py: Python<'_>,
    threads: Option<usize>,
    work: impl FnOnce(&Monitor) -> admixk_core::Result<R> + Send,
) -> PyResult<R> {
    attended(py, threads, |_| Ok(()), work)
}

/// The same for work that hands over numbered results as they end. `deliver` is called with each, on
/// the calling thread. An exception from it cancels the work, but what had ended is still delivered.
pub fn run_each<T: Send, P: for<'py> IntoPyObject<'py>>(
    py: Python<'_>,
    threads: Option<usize>,
    deliver: &Py<PyAny>,
    convert: impl Fn(Python<'_>, T) -> P + Sync,
    work: impl FnOnce(&Monitor, &(dyn Fn(usize, T) + Sync)) -> admixk_core::Result<()> + Send,
) -> PyResult<()> {
    let (sender, ended) = mpsc::channel();
    let ended = std::sync::Mutex::new(ended);
    let hand_over = |py: Python<'_>| {
        let ended = ended.lock().expect("only the calling thread takes it");
        // Taken first, so that results that keep coming cannot hold off a signal.
        let batch: Vec<(usize, T)> = ended.try_iter().collect();
        let deliver = |(index, result)| deliver.call1(py, (index, convert(py, result))).map(drop);
        batch.into_iter().map(deliver).collect::<Vec<_>>().into_iter().collect::<PyResult<()>>()
    };
    let finished = |index, result| drop(sender.send((index, result)));
    attended(py, threads, hand_over, |monitor| work(monitor, &finished)).inspect_err(|_| drop(hand_over(py)))
}

fn attended<R: Send>(
    py: Python<'_>,
    threads: Option<usize>,
    attend: impl Fn(Python<'_>) -> PyResult<()> + Send,
    work: impl FnOnce(&Monitor) -> admixk_core::Result<R> + Send,
) -> PyResult<R> {
    let monitor = &Monitor::default();
    py.detach(move || {
        let pool = &thread_pool(threads).map_err(raise)?;
        std::thread::scope(|scope| {
            // The channel carries nothing: it disconnects when the work ends, however it ends.
            let (alive, ended) = mpsc::channel::<()>();
            let worker = scope.spawn(move || {
                let _alive = alive;
                pool.install(|| work(monitor))
            });
            loop {
                let running = ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout);
                Python::attach(|py| py.check_signals().and_then(|()| attend(py)))
                    .inspect_err(|_| monitor.cancel())?;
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
