//! What the commands that talk to a node share.

mod catalog;
mod diagnosis;
mod follow;
mod insertion;
mod placement;
mod table;
mod transfer;

pub use catalog::RemoteCatalog;
pub use diagnosis::write_diagnosis;
pub use follow::{Ending, follow, row_limit};
pub use insertion::await_insertion;
pub use placement::{describe_placement, describe_running, printable, show_ratio, write_moves};
pub use table::write_table;
pub use transfer::describe_transfer;

use anyhow::Result;
use freshet_node::{Client, Home, is_transient};
use std::path::PathBuf;
use std::time::{Duration, Instant};

#[derive(Default, clap::Args)]
pub struct Folder {
    /// The node's folder [default: $FRESHET_DIR, or else .freshet]
    #[arg(long, value_name = "D")]
    dir: Option<PathBuf>,
}

impl Folder {
    pub fn is_given(&self) -> bool {
        self.dir.is_some()
    }

    pub fn path(&self) -> PathBuf {
        let usual = || std::env::var_os("FRESHET_DIR").filter(|dir| !dir.is_empty());
        self.dir.clone().unwrap_or_else(|| usual().unwrap_or_else(|| ".freshet".into()).into())
    }

    pub fn home(&self) -> Result<Home> {
        Home::open(&self.path())
    }

    pub fn client(&self) -> Result<Client> {
        Client::connect(&self.path())
    }

    /// Makes a command's first request. A node that is down from the start is waited for only if
    /// `--retry-for` says so, since it has more likely not been started.
    pub fn first<T>(
        &self,
        retry_for: Option<Duration>,
        request: impl Fn(Client) -> Result<T>,
    ) -> Result<T> {
        let (_, began) = (self.home()?, Instant::now());
        loop {
            match self.client().and_then(&request) {
                Err(why) if is_transient(&why) && Some(began.elapsed()) < retry_for => {
                    std::thread::sleep(Duration::from_millis(100));
                }
                outcome => return outcome,
            }
        }
    }
}

/// A count of bytes, as people read it.
pub fn show_bytes(bytes: u64) -> String {
    indicatif::DecimalBytes(bytes).to_string()
}
