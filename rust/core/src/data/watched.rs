//! The bytes of a user's file, and whether the file still has them.
//!
//! The file is kept open and asked through that handle, so renaming, replacing or deleting it is no change.

use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::SystemTime;

use xxhash_rust::xxh3::Xxh3;

use super::genotypes::Bytes;
use super::mapping::Mapping;
use crate::{Error, Result};

/// A file up to this size is copied, so that nothing can alter its calls. That takes about
/// 10 ms, and less memory than importing the Python package.
const MAX_COPIED_BYTES: u64 = 16 << 20;
/// Copied files beyond this many at a time are not kept open: macOS allows a process 256 open files.
const MAX_OPEN_COPIES: usize = 64;
/// How many blocks of a mapped file are hashed, and their size. Few enough to read at once
/// from a disk, and other genotypes differ in nearly every one.
const SAMPLED_BLOCKS: usize = 64;
const BLOCK_BYTES: usize = 4096;

/// Each copied file that is open holds a clone, by which they are counted.
static OPEN_COPIES: LazyLock<Arc<()>> = LazyLock::new(Arc::default);

/// What the file system says of a file's last change.
#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    size: u64,
    modified: Option<SystemTime>,
    /// Unlike `modified`, it cannot be set back, but renaming the file or changing its mode also moves it.
    status_changed: (i64, i64),
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let status_changed = {
            use std::os::unix::fs::MetadataExt;
            (metadata.ctime(), metadata.ctime_nsec())
        };
        #[cfg(not(unix))]
        let status_changed = (0, 0);
        Self { size: metadata.len(), modified: metadata.modified().ok(), status_changed }
    }
}

enum Content {
    Copied { bytes: Arc<Vec<u8>>, _counted: Arc<()> },
    Mapped { mapping: Arc<Mapping>, sample: u64 },
}

pub(crate) struct WatchedFile {
    /// Absolute.
    pub(crate) path: PathBuf,
    file: Option<File>,
    content: Content,
    /// The latest under which the file had our bytes. `None` once it has not, for good.
    stamp: Mutex<Option<Stamp>>,
}

impl WatchedFile {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let stamp = Stamp::of(&file.metadata()?);
        let mapping = Mapping::new(&file)?;
        let is_copied = stamp.size <= MAX_COPIED_BYTES;
        let (content, is_lost) = if is_copied {
            let bytes = Arc::new(mapping.to_vec());
            (Content::Copied { bytes, _counted: OPEN_COPIES.clone() }, mapping.is_lost())
        } else {
            (Content::Mapped { sample: hash_of_sample(&mapping), mapping: Arc::new(mapping) }, false)
        };
        let is_steady = !is_lost && Stamp::of(&file.metadata()?).modified == stamp.modified;
        let stays_open = !is_copied || Arc::strong_count(&OPEN_COPIES) <= MAX_OPEN_COPIES;
        Ok(Self {
            path: std::path::absolute(path)?,
            file: stays_open.then_some(file),
            content,
            stamp: Mutex::new(is_steady.then_some(stamp)),
        })
    }

    pub(crate) fn bytes(&self) -> Bytes {
        match &self.content {
            Content::Copied { bytes, .. } => bytes.clone(),
            Content::Mapped { mapping, .. } => mapping.clone(),
        }
    }

    /// Succeeds if all that was read so far is what the file held when it was opened. A write stamps a file
    /// before it changes a byte, so a check after a computation vouches for all of it.
    pub(crate) fn check(&self) -> Result<()> {
        let mut stamp = self.stamp.lock().expect("nothing panics under this lock");
        *stamp = stamp.and_then(|known| self.renew(known));
        stamp.map(drop).ok_or_else(|| Error::Changed(self.path.clone()))
    }

    /// The file's present stamp, unless its bytes may have changed since it had the known one.
    fn renew(&self, known: Stamp) -> Option<Stamp> {
        // A network file system may have forgotten a deleted file. If its pages go too, the map is lost.
        let now = self.file.as_ref().and_then(|file| file.metadata().ok()).map_or(known, |m| Stamp::of(&m));
        let is_same = match &self.content {
            Content::Copied { bytes, .. } => {
                now == known || Mapping::new(self.file.as_ref()?).is_ok_and(|mapping| *mapping == bytes[..])
            }
            // Only a hash of every byte could tell a touch from a write, and that would double the time to
            // read a file that is larger than memory.
            Content::Mapped { mapping, sample } => {
                (now.size, now.modified) == (known.size, known.modified)
                    && (now == known || hash_of_sample(mapping) == *sample)
                    && !mapping.is_lost()
            }
        };
        is_same.then_some(now)
    }
}

/// It shows other genotypes that were copied in with the same size and time, as `cp -p` can leave them.
fn hash_of_sample(bytes: &[u8]) -> u64 {
    let mut hasher = Xxh3::new();
    for part in bytes.chunks(bytes.len().div_ceil(SAMPLED_BLOCKS).max(1)) {
        hasher.update(&part[..part.len().min(BLOCK_BYTES)]);
    }
    hasher.digest()
}
