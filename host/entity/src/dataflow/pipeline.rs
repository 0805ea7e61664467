//! A lane's operators. A user's function never shares an instance, so each one cuts the chain of
//! built-in operators, and rows pass between the parts here.

use super::message::Call;
use crate::function::FunctionChain;
use freshet_model::NO_WATERMARK;
use freshet_sandbox::{Chain, Drained, Output, Result, STATE_CHUNK_BYTES};
use freshet_store::checkpoint::BinCopy;

/// Follows the protocol of a [`Chain`]. Only its first operator's state is ever copied.
pub enum Pipeline {
    BuiltIn(Chain),
    Function(Box<FunctionChain>),
    /// Of the other two kinds, each feeding the next.
    Parts(Box<Parts>),
}

pub struct Parts {
    parts: Vec<Part>,
    now: i64,
    late: Vec<(u64, i64)>,
    warnings: Vec<String>,
}

struct Part {
    chain: Pipeline,
    is_drained: bool,
    /// The watermarks of its input and of its output.
    told: i64,
    reached: i64,
    wake_at: Option<i64>,
    /// A tick or the end, which it gets once those before it have.
    owed: Option<Call>,
}

impl Pipeline {
    /// There must be a part.
    pub fn of(mut chains: Vec<Self>) -> Self {
        if chains.len() == 1 {
            return chains.remove(0);
        }
        let (told, reached) = (NO_WATERMARK, NO_WATERMARK);
        let part =
            |chain| Part { chain, is_drained: true, told, reached, wake_at: None, owed: None };
        let parts = chains.into_iter().map(part).collect();
        Self::Parts(Box::new(Parts { parts, now: 0, late: Vec::new(), warnings: Vec::new() }))
    }

    pub fn apply(&mut self, call: &Call, now: i64) -> Result<()> {
        match self {
            Self::BuiltIn(chain) => return call.apply(chain, now),
            Self::Function(chain) => chain.apply(call),
            Self::Parts(all) => {
                let owed = matches!(call, Call::Tick | Call::Finish).then_some(call);
                all.parts[1..].iter_mut().for_each(|part| part.owed = owed.cloned());
                all.now = now;
                all.parts[0].apply(call, now)?;
            }
        }
        Ok(())
    }

    /// After a piece with no rows, or a failure, call [`Self::take_log`].
    pub async fn pull(&mut self) -> Result<Output> {
        match self {
            Self::BuiltIn(chain) => chain.pull(),
            Self::Function(chain) => Box::pin(chain.pull()).await,
            Self::Parts(all) => Box::pin(all.pull()).await,
        }
    }

    /// What its functions logged since it was last drained.
    pub fn take_log(&mut self, has_failed: bool) -> Vec<String> {
        match self {
            Self::BuiltIn(_) => Vec::new(),
            Self::Function(chain) => chain.take_log(has_failed),
            Self::Parts(all) => {
                let own = all.parts.iter_mut().flat_map(|part| part.chain.take_log(has_failed));
                all.warnings.drain(..).chain(own).collect()
            }
        }
    }

    fn first(&mut self) -> &mut Self {
        match self {
            Self::Parts(all) => &mut all.parts[0].chain,
            only => only,
        }
    }

    /// After a bin failed to load: whether no other processor would do better.
    pub fn has_corrupt_state(&mut self) -> bool {
        matches!(self.first(), Self::Function(chain) if !chain.is_full())
    }

    pub async fn copy_bin(&mut self, bin: u8) -> Result<Vec<Vec<u8>>> {
        match self.first() {
            Self::BuiltIn(chain) => chain.copy_bin(0, bin),
            Self::Function(chain) => Box::pin(chain.copy_bin(bin)).await,
            Self::Parts(_) => unreachable!("parts do not nest"),
        }
    }

    pub async fn load_bin(&mut self, bin: u8, chunks: Vec<Vec<u8>>) -> Result<()> {
        match self.first() {
            Self::BuiltIn(chain) => chain.load_bin(0, bin, chunks),
            Self::Function(chain) => Box::pin(chain.load_bin(bin, chunks)).await,
            Self::Parts(_) => unreachable!("parts do not nest"),
        }
    }

    /// What has changed in a bin since this was last called, or with `false` all of it.
    pub async fn copy_changes(&mut self, bin: u8) -> Result<(bool, Vec<u8>)> {
        match self.first() {
            Self::BuiltIn(chain) => chain.copy_changes(0, bin),
            _ => Ok((false, self.copy_bin(bin).await?.concat())),
        }
    }

    pub async fn load_copy(&mut self, copy: &BinCopy<'_>) -> Result<()> {
        let chunks = copy.state.chunks(STATE_CHUNK_BYTES as usize).map(<[u8]>::to_vec).collect();
        match self.first() {
            Self::BuiltIn(chain) if copy.is_change => chain.load_changes(0, copy.bin, chunks),
            _ => self.load_bin(copy.bin, chunks).await,
        }
    }
    pub fn state_bytes(&mut self) -> Result<u64> {
        match self {
            Self::BuiltIn(chain) => chain.state_bytes(),
            Self::Function(chain) => Ok(chain.state_bytes()),
            Self::Parts(all) => all.parts.iter_mut().map(|part| part.chain.state_bytes()).sum(),
        }
    }

    /// The rows and bytes that each operator has given.
    pub fn given(&mut self) -> Result<Vec<(u64, u64)>> {
        match self {
            Self::BuiltIn(chain) => {
                (0..chain.descriptions().len() as u32).map(|stage| chain.given(stage)).collect()
            }
            Self::Function(chain) => Ok(vec![chain.given]),
            Self::Parts(all) => {
                let each = all.parts.iter_mut().map(|part| part.chain.given());
                Ok(each.collect::<Result<Vec<_>>>()?.concat())
            }
        }
    }
}

impl Part {
    fn apply(&mut self, call: &Call, now: i64) -> Result<()> {
        self.is_drained = false;
        self.chain.apply(call, now)
    }

    async fn pull(&mut self) -> Result<Output> {
        match &mut self.chain {
            Pipeline::BuiltIn(chain) => chain.pull(),
            Pipeline::Function(chain) => chain.pull().await,
            Pipeline::Parts(_) => unreachable!("parts do not nest"),
        }
    }
}

impl Parts {
    /// Always works at the last part that has something to do, so that no rows pile up between.
    async fn pull(&mut self) -> Result<Output> {
        loop {
            let Some(index) = self.parts.iter().rposition(|part| !part.is_drained) else {
                match self.pass_time_on()? {
                    true => continue,
                    false => return Ok(Output::Drained(self.drained())),
                }
            };
            match (self.parts[index].pull().await?, self.parts.get_mut(index + 1)) {
                (Output::Rows(rows), Some(next)) if rows.rows > 0 => {
                    next.apply(&Call::Push(0, rows), self.now)?;
                }
                (rows @ Output::Rows(_), _) => return Ok(rows),
                (Output::Drained(drained), _) => {
                    let part = &mut self.parts[index];
                    (part.is_drained, part.wake_at) = (true, drained.wake_at);
                    part.reached = drained.watermark;
                    self.late.extend(drained.late);
                    self.warnings.extend(drained.warnings);
                }
            }
        }
    }

    /// Gives a watermark, a tick or the end to the first part that is due one. False if none is.
    fn pass_time_on(&mut self) -> Result<bool> {
        for index in 1..self.parts.len() {
            let (reached, part) = (self.parts[index - 1].reached, &mut self.parts[index]);
            let watermark = (reached > part.told).then_some(Call::Watermark(0, reached));
            part.told = part.told.max(reached);
            if let Some(call) = watermark.or_else(|| part.owed.take()) {
                return part.apply(&call, self.now).map(|()| true);
            }
        }
        Ok(false)
    }

    fn drained(&mut self) -> Drained {
        Drained {
            watermark: self.parts[self.parts.len() - 1].reached,
            wake_at: self.parts.iter().filter_map(|part| part.wake_at).min(),
            late: std::mem::take(&mut self.late),
            warnings: std::mem::take(&mut self.warnings),
        }
    }
}
