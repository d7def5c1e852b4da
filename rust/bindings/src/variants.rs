//! Reading VCF, BCF and Beagle files, from a file or from a pipe that Python has begun to read.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::PathBuf;

use admixk_core::variants::{self, Choice, Limit, Limits, Options, Pipe};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::calls::Calls;
use crate::sites::Columns;
use crate::worker;

/// `admixk_core::variants::Variants`, as a dictionary.
#[derive(IntoPyObject)]
pub struct Variants<'py> {
    calls: Calls,
    layout: String,
    samples: Vec<String>,
    sites: Columns<'py>,
    n_without_calls: usize,
    n_unnamed_alleles: usize,
    n_uncalled: usize,
    n_inferred: usize,
    /// For each limit, the calls that passed, were removed, and lack the value.
    effects: Vec<(usize, usize, usize)>,
    digest: u64,
    /// The name of the `Choice`, and its number of samples if it has one.
    choice: (&'static str, usize),
    has_dropout: bool,
    /// The numbers of the records without likelihoods: the multiallelic, the invariant, those that lack the
    /// fields, and the contradictory.
    left_out: [Vec<usize>; 4],
    /// The bare calls, swapped records, rescaled genotypes, genotypes without reads and calls with only a depth.
    mended: [usize; 5],
}

/// `admixk_core::variants::Beagle`, as a dictionary.
#[derive(IntoPyObject)]
pub struct Beagle<'py> {
    calls: Calls,
    layout: String,
    headings: Vec<String>,
    repeats: Vec<usize>,
    sites: Columns<'py>,
}

/// `pipe` is the bytes that were already taken from one, and the descriptor that has the rest.
/// `counted` is the samples, and the records, that count towards the effects of the limits.
#[pyfunction]
pub fn read_variants(
    py: Python<'_>,
    path: PathBuf,
    pipe: Option<(Vec<u8>, isize)>,
    limits: Vec<(String, f64)>,
    counted: Counted,
    likelihoods: Option<Wanted>,
    threads: Option<usize>,
) -> PyResult<Variants<'_>> {
    let options = options(limits, counted, likelihoods)?;
    let pipe = rejoin(pipe)?;
    let read = worker::run(py, threads, |monitor| variants::read_with(&path, pipe, &options, monitor))?;
    Ok(Variants::of(py, read))
}

pub type Counted = (Option<Vec<bool>>, Option<Vec<bool>>);

/// Whether to read likelihoods, or the word "beside_calls" for `Options::completes_calls`.
#[derive(FromPyObject)]
pub enum Wanted {
    Flag(bool),
    Word(String),
}

pub fn options(limits: Vec<(String, f64)>, counted: Counted, wanted: Option<Wanted>) -> PyResult<Options> {
    let steps = limits.iter().map(|(name, value)| limit(name, *value)).collect::<PyResult<_>>()?;
    let (counted_samples, counted_records) = counted;
    let (likelihoods, completes_calls) = match wanted {
        None => (None, false),
        Some(Wanted::Flag(flag)) => (Some(flag), false),
        Some(Wanted::Word(word)) if word == "beside_calls" => (Some(true), true),
        Some(Wanted::Word(word)) => {
            return Err(PyValueError::new_err(format!("there is no reading named {word}")));
        }
    };
    Ok(Options { limits: Limits { steps, counted_samples, counted_records }, likelihoods, completes_calls })
}

impl<'py> Variants<'py> {
    pub fn of(py: Python<'py>, read: variants::Variants) -> Self {
        let losses = read.losses;
        Self {
            calls: Calls(read.genotypes),
            layout: read.layout,
            samples: read.samples,
            sites: Columns::of(py, read.sites),
            n_without_calls: read.without_calls,
            n_unnamed_alleles: read.unnamed_alleles,
            n_uncalled: read.tally.uncalled,
            n_inferred: read.tally.inferred,
            effects: read.tally.effects.iter().map(|e| (e.passed, e.removed, e.unknown)).collect(),
            digest: read.digest,
            choice: match read.choice {
                Choice::Unjudged => ("unjudged", 0),
                Choice::NoCalls => ("no_calls", 0),
                Choice::Shallow(n_samples) => ("shallow", n_samples),
                Choice::Deep => ("deep", 0),
                Choice::Unusable => ("unusable", 0),
                Choice::Imputed(n_samples) => ("imputed", n_samples),
                Choice::Incomplete(n_samples) => ("incomplete", n_samples),
                Choice::Filtered(n_samples) => ("filtered", n_samples),
                Choice::Limited(n_samples) => ("limited", n_samples),
            },
            has_dropout: read.has_dropout,
            left_out: [
                losses.multiallelic,
                losses.invariant,
                losses.without_likelihoods,
                losses.contradictory,
            ],
            mended: [
                losses.bare_calls,
                losses.swapped_records,
                losses.rescaled,
                losses.without_reads,
                losses.from_depth,
            ],
        }
    }
}

/// `pipe` is as for `read_variants`.
#[pyfunction]
pub fn read_beagle(
    py: Python<'_>,
    path: PathBuf,
    pipe: Option<(Vec<u8>, isize)>,
    threads: Option<usize>,
) -> PyResult<Beagle<'_>> {
    let pipe = rejoin(pipe)?;
    let read = worker::run(py, threads, |monitor| variants::read_beagle(&path, pipe, monitor))?;
    Ok(Beagle {
        calls: Calls(read.genotypes),
        layout: read.layout,
        headings: read.headings,
        repeats: read.repeats,
        sites: Columns::of(py, read.sites),
    })
}

fn rejoin(pipe: Option<(Vec<u8>, isize)>) -> io::Result<Option<Pipe>> {
    let Some((start, descriptor)) = pipe else { return Ok(None) };
    Ok(Some(Box::new(Cursor::new(start).chain(duplicate(descriptor)?))))
}

fn limit(name: &str, value: f64) -> PyResult<Limit> {
    match name {
        "min_depth" => Ok(Limit::MinDepth(value)),
        "max_depth" => Ok(Limit::MaxDepth(value)),
        "min_gq" => Ok(Limit::MinQuality(value)),
        _ => Err(PyValueError::new_err(format!("there is no limit named {name}"))),
    }
}

/// A file of our own for a descriptor, or on Windows a handle.
fn duplicate(descriptor: isize) -> io::Result<File> {
    // SAFETY: the caller keeps it open until the reader returns.
    #[cfg(unix)]
    let owned = unsafe { std::os::fd::BorrowedFd::borrow_raw(descriptor as _) }.try_clone_to_owned();
    // SAFETY: as above.
    #[cfg(windows)]
    let owned =
        unsafe { std::os::windows::io::BorrowedHandle::borrow_raw(descriptor as _) }.try_clone_to_owned();
    owned.map(File::from)
}
