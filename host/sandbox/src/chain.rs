//! Calls a chain of operators in the world `operator`.

use crate::bindings::{operators as wit, types};
use crate::borrowed::BatchRef;
use crate::guest::HostState;
use crate::instances::{Instance, lock};
use crate::{Component, Limits, Result, SharedInstances, convert};
use freshet_model::{Batch, Schema};
use std::sync::{Arc, Mutex};
use wasmtime::Store;
use wasmtime::component::{ResourceAny, TypedFunc};

pub const STATE_CHUNK_BYTES: u32 = 256 << 10;

type Outcome<T> = std::result::Result<T, types::Error>;
type Push<'a> = TypedFunc<(ResourceAny, u32, BatchRef<'a>, i64), (Outcome<()>,)>;

/// One operator to open.
#[derive(Clone, Debug)]
pub struct Stage {
    pub name: String,
    pub config: Vec<u8>,
    pub inputs: Vec<Schema>,
}

/// What an opened operator declares.
#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    pub output: Schema,
    /// For each input, the columns whose hash gives a row's bin. `None` if it has no state.
    pub key: Option<Vec<Vec<u32>>>,
}

#[derive(Debug, PartialEq)]
pub enum Output {
    Rows(Batch),
    Drained(Drained),
}

/// What a chain says when it has nothing more to give.
#[derive(Debug, PartialEq)]
pub struct Drained {
    pub watermark: i64,
    pub wake_at: Option<i64>,
    /// The position of each row left out for being late, and by how long it missed the watermark.
    pub late: Vec<(u64, i64)>,
    pub warnings: Vec<String>,
}

/// Operators that each feed the next, in one instance.
///
/// After `push`, `watermark`, `tick` or `finish`, call `pull` until the chain is drained.
pub struct Chain {
    instance: Arc<Mutex<Instance>>,
    handle: ResourceAny,
    descriptions: Vec<Description>,
}

impl Chain {
    /// In an instance of its own.
    pub fn open(
        component: &Component,
        stages: &[Stage],
        max_rows: usize,
        limits: Limits,
    ) -> Result<Self> {
        Self::open_in(Instance::start(component, limits)?, stages, max_rows)
    }

    pub fn open_shared(
        shared: &SharedInstances,
        stages: &[Stage],
        max_rows: usize,
    ) -> Result<Self> {
        Self::open_in(shared.find_room()?, stages, max_rows)
    }

    fn open_in(instance: Arc<Mutex<Instance>>, stages: &[Stage], max_rows: usize) -> Result<Self> {
        let lowered = |stage: &Stage| wit::Stage {
            name: stage.name.clone(),
            config: stage.config.clone(),
            inputs: stage.inputs.iter().map(|schema| convert::schema_to_wit(schema)).collect(),
        };
        let stages: Vec<_> = stages.iter().map(lowered).collect();
        let (handle, component) = {
            let Instance { guest, world, .. } = &mut *lock(&instance);
            let calls = world.freshet_guest_operators().chain();
            let opened = guest.call(|store| calls.call_open(store, &stages, max_rows as u32))??;
            (opened, guest.component.clone())
        };
        let mut chain = Self { instance, handle, descriptions: Vec::new() };
        for stage in 0..stages.len() as u32 {
            let said = chain.call(|calls, store, this| calls.call_describe(store, this, stage))?;
            let output = convert::schema_from_wit(said.output).map_err(|e| component.broken(e))?;
            chain.descriptions.push(Description { output, key: said.key });
        }
        Ok(chain)
    }

    /// One for each stage.
    pub fn descriptions(&self) -> &[Description] {
        &self.descriptions
    }

    fn call<T>(
        &mut self,
        method: impl FnOnce(wit::GuestChain, &mut Store<HostState>, ResourceAny) -> wasmtime::Result<T>,
    ) -> Result<T> {
        let Instance { guest, world, .. } = &mut *lock(&self.instance);
        guest.call(|store| method(world.freshet_guest_operators().chain(), store, self.handle))
    }

    pub fn push(&mut self, input: usize, batch: &Batch, now: i64) -> Result<()> {
        let arguments = (self.handle, input as u32, BatchRef::new(batch), now);
        let Instance { guest, push, .. } = &mut *lock(&self.instance);
        let push = |store: &mut Store<HostState>| {
            let typed: Push = push.typed(&*store)?;
            typed.call(store, arguments)
        };
        Ok(guest.call(push)?.0?)
    }

    pub fn watermark(&mut self, input: usize, watermark: i64, now: i64) -> Result<()> {
        Ok(self
            .call(|c, store, this| c.call_watermark(store, this, input as u32, watermark, now))??)
    }

    pub fn tick(&mut self, now: i64) -> Result<()> {
        Ok(self.call(|calls, store, this| calls.call_tick(store, this, now))??)
    }

    pub fn finish(&mut self, now: i64) -> Result<()> {
        Ok(self.call(|calls, store, this| calls.call_finish(store, this, now))??)
    }

    pub fn pull(&mut self) -> Result<Output> {
        Ok(match self.call(|calls, store, this| calls.call_pull(store, this))?? {
            wit::Output::Rows(batch) => {
                let schema = self.descriptions.last().map_or(&[][..], |last| &last.output);
                Output::Rows(lock(&self.instance).guest.accept_batch(batch, schema)?)
            }
            wit::Output::Drained(drained) => Output::Drained(Drained {
                watermark: drained.watermark,
                wake_at: drained.wake_at,
                late: drained.late.iter().map(|row| (row.position, row.behind)).collect(),
                warnings: drained.warnings,
            }),
        })
    }

    /// A whole copy of one bin of a stage's state, in chunks.
    pub fn copy_bin(&mut self, stage: u32, bin: u8) -> Result<Vec<Vec<u8>>> {
        Ok(self.copy(stage, bin, false)?.1)
    }

    /// What has changed in a bin since this was last called for it, or with `false` all of it.
    pub fn copy_changes(&mut self, stage: u32, bin: u8) -> Result<(bool, Vec<u8>)> {
        self.copy(stage, bin, true).map(|(is_change, chunks)| (is_change, chunks.concat()))
    }

    fn copy(&mut self, stage: u32, bin: u8, changes_only: bool) -> Result<(bool, Vec<Vec<u8>>)> {
        self.call(|calls, store, this| {
            calls.call_copy_bin(store, this, stage, bin, changes_only)
        })??;
        let mut chunks = Vec::new();
        loop {
            let chunk =
                self.call(|c, store, this| c.call_next_chunk(store, this, STATE_CHUNK_BYTES))??;
            chunks.push(chunk.bytes);
            if chunk.last {
                return Ok((chunk.incremental, chunks));
            }
        }
    }

    /// Replaces a bin with what [`Chain::copy_bin`] gave.
    pub fn load_bin(&mut self, stage: u32, bin: u8, chunks: Vec<Vec<u8>>) -> Result<()> {
        self.load(stage, bin, chunks, false)
    }

    /// Applies what [`Chain::copy_changes`] gave as changes.
    pub fn load_changes(&mut self, stage: u32, bin: u8, chunks: Vec<Vec<u8>>) -> Result<()> {
        self.load(stage, bin, chunks, true)
    }

    fn load(&mut self, stage: u32, bin: u8, chunks: Vec<Vec<u8>>, incremental: bool) -> Result<()> {
        let count = chunks.len();
        for (index, bytes) in chunks.into_iter().enumerate() {
            let (first, last) = (index == 0, index + 1 == count);
            let chunk = wit::StateChunk { bytes, incremental, first, last };
            self.call(|calls, store, this| {
                calls.call_load_chunk(store, this, stage, bin, &chunk)
            })??;
        }
        Ok(())
    }

    pub fn drop_bin(&mut self, stage: u32, bin: u8) -> Result<()> {
        self.call(|calls, store, this| calls.call_drop_bin(store, this, stage, bin))
    }

    /// The rows and bytes that a stage has given.
    pub fn given(&mut self, stage: u32) -> Result<(u64, u64)> {
        let volume = self.call(|calls, store, this| calls.call_given(store, this, stage))?;
        Ok((volume.rows, volume.bytes))
    }

    /// Roughly the memory that the state of all its stages takes.
    pub fn state_bytes(&mut self) -> Result<u64> {
        (0..self.descriptions.len() as u32)
            .map(|stage| self.call(|calls, store, this| calls.call_state_bytes(store, this, stage)))
            .sum()
    }
}

impl Drop for Chain {
    /// An instance that holds nothing else is freed whole, which is much quicker.
    fn drop(&mut self) {
        if Arc::weak_count(&self.instance) > 0 {
            let handle = self.handle;
            // An instance that has trapped is freed with its last chain.
            lock(&self.instance).guest.call(|store| handle.resource_drop(store)).ok();
        }
    }
}
