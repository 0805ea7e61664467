use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{path}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
    #[error(
        "{path}: the disk is full, and nothing of this was stored\n  \
         fix: make room, or lower `log.retention`; writes go on once there is some"
    )]
    Full { path: PathBuf },
    #[error("{path}: damaged at byte {at}: {problem}\n  fix: restore the file from a backup")]
    Damaged { path: PathBuf, at: u64, problem: String },
    #[error(
        "{path}: written in format {found}, and this program reads format {known}\n  \
         fix: use the version of Freshet that wrote it, or a later one"
    )]
    Version { path: PathBuf, found: u16, known: u16 },
    #[error(
        "offsets {} to {} have expired from the log\n  \
         fix: read faster, or have the owner raise `log.retention`", .0.start, .0.end - 1
    )]
    Expired(Range<u64>),
}

impl Error {
    pub(crate) fn damaged(path: &Path, at: u64, problem: impl ToString) -> Self {
        Self::Damaged { path: path.to_owned(), at, problem: problem.to_string() }
    }
}

/// Adds the path to an IO error.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                Error::Full { path: path.to_owned() }
            }
            _ => Error::Io { path: path.to_owned(), cause },
        })
    }
}
