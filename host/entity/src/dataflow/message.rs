//! What travels on channels.

use super::channel::Cargo;
use freshet_model::results::Progress;
use freshet_model::{Batch, Schema};
use freshet_store::checkpoint::{Position, Round};
use freshet_store::wire;
use serde::{Deserialize, Serialize};

/// From a task to one that reads its output.
#[derive(Clone, Serialize, Deserialize)]
pub enum Message {
    Rows(#[serde(skip)] Batch),
    /// Everything up to here has been sent. The last mark's watermark is `END_OF_TIME`. `born` is
    /// when the rows that it follows reached the query.
    Mark {
        progress: Progress,
        born: Option<i64>,
    },
    /// Later rows go by the layout of this epoch, if its move is committed.
    Marker(u32),
    /// Late rows, each with its position and how far behind it was, and warnings.
    Notes {
        late: Vec<(u64, i64)>,
        warnings: Vec<String>,
    },
    Failed(String),
    /// All before it belongs to the checkpoint of this round, and nothing after it.
    Barrier(Round),
}

/// From an old task to a new one that replaces it.
#[derive(Clone, Serialize, Deserialize)]
pub enum Legacy {
    Chunk {
        bin: u8,
        last: bool,
        #[serde(skip)]
        bytes: Vec<u8>,
    },
    /// What the old task was given after it copied bins, so that the copies keep in step.
    Call { call: Call, now: i64 },
    /// All that is to be copied ahead of the marker has been.
    Copied,
    /// The last message of a chain.
    Sealed { finished: bool },
    /// The last message of a source.
    Reached { mark: Progress, position: Position },
}

/// Something that a chain is given.
#[derive(Clone, Serialize, Deserialize)]
pub enum Call {
    Push(usize, #[serde(skip)] Batch),
    Watermark(usize, i64),
    Tick,
    Finish,
}

fn decode(bytes: &[u8], schema: Option<&Schema>) -> Result<Batch, String> {
    wire::batch(bytes, schema.ok_or("rows for an input that it lacks")?).map_err(|e| e.to_string())
}

impl Cargo for Message {
    fn load(&self, out: &mut Vec<u8>) {
        if let Self::Rows(batch) = self {
            wire::put_batch(out, batch);
        }
    }

    fn unload(&mut self, bytes: &[u8], schemas: &[Schema]) -> Result<(), String> {
        if let Self::Rows(batch) = self {
            *batch = decode(bytes, schemas.first())?;
        }
        Ok(())
    }

    fn pieces(self) -> Vec<Self> {
        match self {
            Self::Rows(batch) => wire::pieces(batch).into_iter().map(Self::Rows).collect(),
            small => vec![small],
        }
    }
}

impl Cargo for Legacy {
    fn load(&self, out: &mut Vec<u8>) {
        match self {
            Self::Chunk { bytes, .. } => out.extend_from_slice(bytes),
            Self::Call { call: Call::Push(_, batch), .. } => wire::put_batch(out, batch),
            _ => {}
        }
    }

    fn unload(&mut self, payload: &[u8], schemas: &[Schema]) -> Result<(), String> {
        match self {
            Self::Chunk { bytes, .. } => *bytes = payload.to_vec(),
            Self::Call { call: Call::Push(input, batch), .. } => {
                *batch = decode(payload, schemas.get(*input))?;
            }
            _ => {}
        }
        Ok(())
    }

    fn pieces(self) -> Vec<Self> {
        match self {
            Self::Call { call: Call::Push(input, batch), now } => {
                let push = |piece| Self::Call { call: Call::Push(input, piece), now };
                wire::pieces(batch).into_iter().map(push).collect()
            }
            small => vec![small],
        }
    }
}

impl Legacy {
    /// The bytes of its rows or state.
    pub fn bulk(&self) -> usize {
        match self {
            Self::Chunk { bytes, .. } => bytes.len(),
            Self::Call { call: Call::Push(_, batch), .. } => batch.byte_size(),
            _ => 0,
        }
    }
}

impl Call {
    pub fn apply(
        &self,
        chain: &mut freshet_sandbox::Chain,
        now: i64,
    ) -> freshet_sandbox::Result<()> {
        match self {
            Self::Push(input, batch) => chain.push(*input, batch, now),
            Self::Watermark(input, watermark) => chain.watermark(*input, *watermark, now),
            Self::Tick => chain.tick(now),
            Self::Finish => chain.finish(now),
        }
    }
}
