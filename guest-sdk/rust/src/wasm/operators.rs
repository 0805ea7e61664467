//! Exports [`Operator`]s as the world `operator`.

use super::operator_world::exports::freshet::guest::operators as wit;
use super::{batch_from_wit, batch_to_wit, schema_from_wit, schema_to_wit, types};
use crate::{Chain, Error, Operator, Result};
use freshet_model::Schema;
use std::cell::{Cell, RefCell};
use std::marker::PhantomData;

/// An operator, and what it declares.
pub struct Opened {
    pub operator: Box<dyn Operator>,
    pub output: Schema,
    /// For each input, the columns whose hash gives a row's bin. `None` if it has no state.
    pub key: Option<Vec<Vec<usize>>>,
    /// Its output for a row depends on that row alone.
    pub pure: bool,
}

/// The operators of one component. Name the type in [`export_operators!`](crate::export_operators).
pub trait Library: 'static {
    fn open(name: &str, config: &[u8], inputs: &[Schema]) -> Result<Opened>;
}

/// Makes a [`Library`] this component's export.
#[macro_export]
macro_rules! export_operators {
    ($library:ty) => {
        type ExportedOperators = $crate::wasm::operators::Exported<$library>;
        $crate::wasm::operator_world::export_operator_world!(ExportedOperators);
    };
}

impl From<Error> for types::Error {
    fn from(Error(message): Error) -> Self {
        Self { message, position: None }
    }
}

#[doc(hidden)]
pub struct Exported<L> {
    chain: RefCell<Chain>,
    descriptions: Vec<wit::Description>,
    /// The bin being copied, and how much of it has been given.
    outgoing: RefCell<(Vec<u8>, usize)>,
    is_incremental: Cell<bool>,
    incoming: RefCell<Vec<u8>>,
    library: PhantomData<L>,
}

impl<L: Library> wit::Guest for Exported<L> {
    type Chain = Self;

    fn signatures() -> Vec<wit::Signature> {
        Vec::new()
    }
}

impl<L> Exported<L> {
    fn with_stage<T>(&self, stage: u32, act: impl FnOnce(&mut dyn Operator) -> T) -> Result<T> {
        let mut chain = self.chain.borrow_mut();
        let missing = || Error(format!("the chain has no stage {stage}"));
        Ok(act(chain.operator(stage as usize).ok_or_else(missing)?))
    }
}

type Outcome<T = ()> = std::result::Result<T, types::Error>;

impl<L: Library> wit::GuestChain for Exported<L> {
    fn open(stages: Vec<wit::Stage>, max_rows: u32) -> Outcome<wit::Chain> {
        super::log_panics();
        let inputs = stages.first().ok_or(Error("a chain needs a stage".into()))?.inputs.len();
        let (mut operators, mut descriptions) = (Vec::new(), Vec::new());
        for stage in stages {
            let schemas = stage.inputs.into_iter().map(|s| schema_from_wit(s).map_err(Error));
            let opened =
                L::open(&stage.name, &stage.config, &schemas.collect::<Result<Vec<_>>>()?)?;
            let narrow = |columns: Vec<usize>| columns.into_iter().map(|c| c as u32).collect();
            operators.push(opened.operator);
            descriptions.push(wit::Description {
                output: schema_to_wit(&opened.output),
                key: opened.key.map(|inputs| inputs.into_iter().map(narrow).collect()),
                pure: opened.pure,
            });
        }
        Ok(wit::Chain::new(Self {
            chain: RefCell::new(Chain::new(operators, inputs, max_rows as usize)),
            descriptions,
            outgoing: RefCell::default(),
            is_incremental: Cell::new(false),
            incoming: RefCell::default(),
            library: PhantomData,
        }))
    }

    fn describe(&self, stage: u32) -> wit::Description {
        self.descriptions[stage as usize].clone()
    }

    fn push(&self, input: u32, rows: types::Batch, now: i64) -> Outcome {
        let batch = batch_from_wit(rows).map_err(Error)?;
        Ok(self.chain.borrow_mut().push(input as usize, batch, now)?)
    }

    fn watermark(&self, input: u32, watermark: i64, now: i64) -> Outcome {
        Ok(self.chain.borrow_mut().watermark(input as usize, watermark, now)?)
    }

    fn tick(&self, now: i64) -> Outcome {
        self.chain.borrow_mut().tick(now);
        Ok(())
    }

    fn finish(&self, now: i64) -> Outcome {
        self.chain.borrow_mut().finish(now);
        Ok(())
    }

    fn pull(&self) -> Outcome<wit::Output> {
        let mut chain = self.chain.borrow_mut();
        if let Some(batch) = chain.pull()? {
            return Ok(wit::Output::Rows(batch_to_wit(batch)));
        }
        let late = chain.context.late.drain(..);
        let late = late.map(|row| wit::LateRow { position: row.position, behind: row.behind });
        Ok(wit::Output::Drained(wit::Drained {
            late: late.collect(),
            warnings: std::mem::take(&mut chain.context.warnings),
            watermark: chain.output_watermark(),
            wake_at: chain.wake_at(),
        }))
    }

    fn copy_bin(&self, stage: u32, bin: u8, changes_only: bool) -> Outcome {
        let copy = self.with_stage(stage, |operator| {
            let changes = if changes_only { operator.copy_changes(bin)? } else { None };
            self.is_incremental.set(changes.is_some());
            changes.map_or_else(|| operator.copy_bin(bin), Ok)
        });
        self.outgoing.replace((copy??, 0));
        Ok(())
    }

    fn next_chunk(&self, max_bytes: u32) -> Outcome<wit::StateChunk> {
        let (state, start) = self.outgoing.take();
        let end = state.len().min(start.saturating_add(max_bytes.max(1) as usize));
        let (bytes, last) = (state[start..end].to_vec(), end == state.len());
        if !last {
            self.outgoing.replace((state, end));
        }
        Ok(wit::StateChunk {
            bytes,
            incremental: self.is_incremental.get(),
            first: start == 0,
            last,
        })
    }

    fn load_chunk(&self, stage: u32, bin: u8, chunk: wit::StateChunk) -> Outcome {
        let mut state = if chunk.first { Vec::new() } else { self.incoming.take() };
        state.extend(chunk.bytes);
        if !chunk.last {
            self.incoming.replace(state);
            return Ok(());
        }
        Ok(self.with_stage(stage, |operator| {
            if !chunk.incremental {
                operator.drop_bin(bin);
            }
            match chunk.incremental {
                _ if state.is_empty() => Ok(()),
                true => operator.load_changes(bin, &state),
                false => operator.load_bin(bin, &state),
            }
        })??)
    }

    fn drop_bin(&self, stage: u32, bin: u8) {
        self.with_stage(stage, |operator| operator.drop_bin(bin)).unwrap_or_default();
    }

    fn state_bytes(&self, stage: u32) -> u64 {
        self.with_stage(stage, |operator| operator.state_bytes() as u64).unwrap_or_default()
    }

    fn given(&self, stage: u32) -> wit::Volume {
        let (rows, bytes) = self.chain.borrow().given(stage as usize);
        wit::Volume { rows, bytes }
    }
}
