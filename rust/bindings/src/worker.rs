//! Runs core work off the calling thread, which stays free to take results and see Ctrl-C.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use admixk_core::{Error, Genotypes, Monitor, thread_pool};
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;

pyo3::import_exception!(admixk.errors, AdmixkError);
pyo3::import_exception!(admixk.errors, Stopped);
pyo3::import_exception!(admixk.errors, UnusableLikelihoods);

const POLL: Duration = Duration::from_millis(50);

/// The one place where core errors become Python exceptions.
pub fn raise(error: Error) -> PyErr {
    match error {
        Error::Exhausted(message) => Stopped::new_err(message),
        Error::Changed(_) => Stopped::new_err(error.to_string()),
        Error::UnusableLikelihoods(_) => UnusableLikelihoods::new_err(error.to_string()),
        Error::PolyploidsAmongLikelihoods => UnusableLikelihoods::new_err(error.to_string()),
        _ => AdmixkError::new_err(error.to_string()),
    }
}

/// A failed write, for a caller that knows which file the user asked for. PyO3's own has no `errno`.
pub fn os_error(error: std::io::Error) -> PyErr {
    match error.raw_os_error() {
        Some(number) if cfg!(unix) => PyOSError::new_err((number, error.to_string())),
        _ => error.into(),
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

/// Fails if the genotypes' file has changed.
pub fn check(genotypes: &Genotypes) -> PyResult<()> {
    genotypes.check_unchanged().map_err(raise)
}

/// The same as [`run`], for all work that reads calls. A change to their file cancels it, and withholds
/// its result.
pub fn run_on<R: Send>(
    py: Python<'_>,
    genotypes: &Genotypes,
    threads: Option<usize>,
    work: impl FnOnce(&Monitor) -> admixk_core::Result<R> + Send,
) -> PyResult<R> {
    check(genotypes)?;
    attended(py, threads, |_| check(genotypes), work)
}

/// The same for work that hands over numbered results as they end. `deliver` is called with each, on
/// the calling thread. An exception from it cancels the work, but what had ended is still delivered.
pub fn run_each<T: Send, P: for<'py> IntoPyObject<'py>>(
    py: Python<'_>,
    genotypes: &Genotypes,
    threads: Option<usize>,
    deliver: &Py<PyAny>,
    convert: impl Fn(Python<'_>, T) -> P + Sync,
    work: impl FnOnce(&Monitor, &(dyn Fn(usize, T) + Sync)) -> admixk_core::Result<()> + Send,
) -> PyResult<()> {
    check(genotypes)?;
    let (sender, ended) = mpsc::channel();
    let ended = std::sync::Mutex::new(ended);
    let hand_over = |py: Python<'_>| {
        let ended = ended.lock().expect("only the calling thread takes it");
        // Taken first, so that results that keep coming cannot hold off a signal.
        let batch: Vec<(usize, T)> = ended.try_iter().collect();
        // After they are taken, so that the check vouches for every one of them.
        check(genotypes)?;
        let deliver = |(index, result)| deliver.call1(py, (index, convert(py, result))).map(drop);
        batch.into_iter().map(deliver).collect::<Vec<_>>().into_iter().collect::<PyResult<()>>()
    };
    let finished = |index, result| drop(sender.send((index, result)));
    attended(py, threads, hand_over, |monitor| work(monitor, &finished)).inspect_err(|_| drop(hand_over(py)))
}

/// `attend` is called now and then, and once more after the work has ended.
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
