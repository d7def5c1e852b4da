//! The one error type of the crate.

use std::path::{Path, PathBuf};

/// Why an operation gave no result. Match on the variant: the wording of a message may change.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The operating system could not open or read a file.
    #[error("{path}: {source}")]
    Io {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: std::io::Error,
    },
    /// A file's content is not what its format requires.
    #[error("{path}: {message}")]
    Format {
        /// The file.
        path: PathBuf,
        /// The place, the fault and the remedy.
        message: String,
    },
    /// The same, for one line of a text file.
    #[error("{path}, line {line}: {message}")]
    Line {
        /// The file.
        path: PathBuf,
        /// Counted from 1.
        line: usize,
        /// The fault and the remedy.
        message: String,
    },
    /// A record's genotype likelihoods are of polyploids or cannot be read, though its calls may serve.
    /// The inner error has the place and the fault.
    #[error(transparent)]
    UnusableLikelihoods(Box<Error>),
    /// Data sets cannot be merged, as one has likelihoods and another has calls of more than two copies.
    #[error("Genotype likelihoods are those of diploids, so polyploid calls cannot be merged with them.")]
    PolyploidsAmongLikelihoods,
    /// A file was written to while genotypes that were read from it were in use.
    #[error(
        "{0} was changed or cut short after it was opened, so nothing more is computed from it. \
         Wait until nothing writes to it, then read it again or repeat the command."
    )]
    Changed(PathBuf),
    /// An argument is impossible.
    #[error("{0}")]
    Invalid(String),
    /// The machine has no threads or temporary space to give.
    #[error("{0}")]
    Exhausted(String),
    /// The caller cancelled through the [`Monitor`](crate::Monitor).
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    pub(crate) fn require(holds: bool, message: &str) -> Result<()> {
        if holds { Ok(()) } else { Err(Self::Invalid(message.into())) }
    }

    pub(crate) fn io(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |source| Self::Io { path: path.to_owned(), source }
    }

    pub(crate) fn line(path: &Path, line: usize, message: impl Into<String>) -> Self {
        Self::Line { path: path.to_owned(), line, message: message.into() }
    }

    pub(crate) fn format(path: &Path, message: impl Into<String>) -> Self {
        Self::Format { path: path.to_owned(), message: message.into() }
    }
}

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;
