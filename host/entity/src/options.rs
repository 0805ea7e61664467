//! What an entity's administrator can tune.

use crate::Error;
use crate::engine::EngineOptions;
use freshet_model::names;
use freshet_sandbox::{FunctionLimits, Limits};
use std::ops::RangeInclusive;
use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Options {
    /// `batch.rows`: the most rows in one batch. Larger batches cost less for each row, and more
    /// memory. No batch waits to be filled.
    pub batch_rows: usize,
    /// `threads`: how many threads run fragments, and over how many instances a keyed operator is
    /// spread. The default is the number of cores.
    pub threads: usize,
    /// `run --processors`: so many processors of one thread each, rather than one with `threads`.
    pub processors: Option<usize>,
    /// How long another processor may be silent or out of reach before it counts as lost.
    pub patience: Duration,
    /// `processor.cpu`: the share of the time in which each thread may compute.
    pub(crate) cpu: f64,
    /// `processor.memory-mb`: the state beyond which it refuses a move. The default is the machine's
    /// memory.
    pub(crate) memory_bytes: u64,
    /// `query.memory-mb`: the state, on all processors together, beyond which a query fails. The
    /// default is half of the head's memory.
    pub(crate) query_bytes: u64,
    /// `processor.group`: processors of one group share a manager.
    pub(crate) group: String,
    /// `processor.statistics`: without them, nothing moves unless it is told to.
    pub(crate) statistics: bool,
    /// `operators.component`: the path of another build of the built-in operators.
    pub(crate) component: Option<String>,
    /// `placement.*` and `load.sharing`, which count at the head.
    pub placement: freshet_placement::Options,
    /// False in an entity that has one processor and will never have more.
    pub(crate) movable: bool,
    /// `sandbox.memory-mb` and `sandbox.call-ms`.
    pub(crate) limits: Limits,
    /// `function.*`.
    pub functions: FunctionLimits,
    /// `sandbox.stall-ms`: how long an adapter may take no row and give no result while rows wait.
    /// It must cover the time in which its engine starts a job.
    pub(crate) stall_time: Duration,
    /// `sandbox.instances`: how many queries an adapter may run. Each takes a thread and an instance.
    pub(crate) instances: usize,
    /// `engine.*` and `NAME.*`, which the adapter reads.
    pub(crate) engine: EngineOptions,
}

impl Default for Options {
    fn default() -> Self {
        let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(256));
        Self {
            batch_rows: 8192,
            threads,
            processors: None,
            patience: Duration::from_secs(10),
            cpu: 1.0,
            memory_bytes: machine_memory().unwrap_or(u64::MAX),
            query_bytes: machine_memory().map_or(u64::MAX, |bytes| bytes / 2),
            group: String::new(),
            statistics: true,
            component: None,
            placement: freshet_placement::Options::default(),
            movable: true,
            limits: Limits::default(),
            functions: FunctionLimits::default(),
            stall_time: Duration::from_secs(300),
            instances: 1024,
            engine: EngineOptions::default(),
        }
    }
}

fn machine_memory() -> Option<u64> {
    // SAFETY: `sysconf` takes no pointers, and gives -1 for what it does not know.
    let ask = |name| u64::try_from(unsafe { libc::sysconf(name) }).ok();
    ask(libc::_SC_PHYS_PAGES)?.checked_mul(ask(libc::_SC_PAGESIZE)?)
}

/// The credits of a channel that holds `full_batches` of the default size. Tiny batches get more,
/// or threads would spend their time waking each other.
pub(crate) fn credits(full_batches: usize, batch_rows: usize) -> usize {
    full_batches * (1024 / batch_rows.max(1)).clamp(1, 32)
}

impl Options {
    pub const KEYS: &[&str] = &[
        "batch.rows",
        "threads",
        "sandbox.memory-mb",
        "sandbox.call-ms",
        "sandbox.stall-ms",
        "sandbox.instances",
        "engine.allow",
        "engine.folder",
        "engine.relay",
        "function.call-ms",
        "function.compile-ms",
        "function.component-mb",
        "function.log-rate",
        "function.memory-mb",
        "function.output-mb",
        "function.restore-rows",
        "function.state-mb",
        "load.sharing",
        "operators.component",
        "processor.cpu",
        "processor.group",
        "processor.memory-mb",
        "processor.statistics",
        "placement.limit",
        "placement.ordering",
        "placement.policy",
        "placement.seed",
        "query.memory-mb",
    ];

    /// Sets an option. False if the key is not one of [`Options::KEYS`], or `engine.*`.
    pub fn set(&mut self, key: &str, value: &str) -> Result<bool, String> {
        let wrong = |wanted: &str| format!("`{key}` cannot be `{value}`\n  fix: use {wanted}");
        let number = |range: RangeInclusive<u64>| {
            let wanted = format!("a whole number from {} to {}", range.start(), range.end());
            value.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| wrong(&wanted))
        };
        let switch = || value.parse::<bool>().map_err(|_| wrong("true or false"));
        match key {
            "batch.rows" => self.batch_rows = number(1..=1 << 20)? as usize,
            "threads" => self.threads = number(1..=256)? as usize,
            "sandbox.memory-mb" => self.limits.memory_bytes = number(8..=4096)? << 20,
            "sandbox.call-ms" => {
                self.limits.call_time = Duration::from_millis(number(1..=3_600_000)?);
            }
            "sandbox.stall-ms" => self.stall_time = Duration::from_millis(number(1..=86_400_000)?),
            "sandbox.instances" => self.instances = number(1..=8192)? as usize,
            "processor.cpu" => {
                let share = value.parse().ok().filter(|share| (0.01..=1.0).contains(share));
                self.cpu = share.ok_or_else(|| wrong("a number from 0.01 to 1"))?;
            }
            "processor.memory-mb" => self.memory_bytes = number(1..=1 << 30)? << 20,
            "query.memory-mb" => self.query_bytes = number(1..=1 << 30)? << 20,
            "processor.group" if value.len() > 63 => return Err(wrong("at most 63 bytes")),
            "processor.group" => self.group = value.into(),
            "processor.statistics" => self.statistics = switch()?,
            "operators.component" => self.component = Some(value.into()),
            "engine.relay" => self.engine.set(key, &switch()?.to_string(), None)?,
            _ if key.starts_with("engine.") => self.engine.set(key, value, None)?,
            _ if self.functions.set(key, value)? => {}
            _ => return self.placement.set(key, value),
        }
        Ok(true)
    }

    /// Keeps an option that is none of Freshet's `known` ones, in case it is the adapter's. Whether
    /// it is shows when the entity starts, unless its first part is that of a known one.
    pub fn offer<'a>(
        &mut self,
        key: &str,
        value: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Result<(), String> {
        let known = Vec::from_iter(known);
        let fix = names::suggest(key, known.iter().copied());
        let is_ours = |family| known.iter().any(|it| it.split('.').next() == Some(family));
        match key.split_once('.') {
            Some((family, _)) if !is_ours(family) => self.engine.set(key, value, Some(fix)),
            _ => Err(format!("unknown option `{key}`\n  fix: {fix}")),
        }
    }

    /// Where no engine is started, refuses whatever [`Options::offer`] has kept.
    pub fn refuse_offered(&self) -> Result<(), Error> {
        self.engine.check_offered(None)
    }
}
