//! A lane's chain, in an instance of its own or, while it is small, in one that it shares.

use super::message::Call;
use super::pipeline::Pipeline;
use super::{Context, Stop};
use crate::builtin::{self, Step};
use crate::cut::{Fragment, Work};
use crate::function::{FunctionChain, Setup};
use crate::small::{self, SHARED_STATE_BYTES};
use freshet_model::NO_WATERMARK;
use freshet_model::plan::Operator;
use freshet_sandbox::{Chain, Component, Output};

/// A chain, and what it has been told and has said of time.
pub struct Instance {
    /// Gone once it has finished.
    pub chain: Option<Pipeline>,
    pub input_watermarks: Vec<i64>,
    pub watermark: i64,
    pub wake_at: Option<i64>,
    /// What each operator had given when last measured.
    pub given: Vec<(u64, u64)>,
    /// The processing time of its latest call.
    pub told_at: i64,
    /// While the chain is in a shared instance.
    tenancy: Option<Tenancy>,
}

/// What it takes to leave.
struct Tenancy {
    component: Component,
    work: Work,
    swelling: usize,
}

fn steps(context: &Context, work: &Work) -> Vec<Step> {
    let operators = if let Work::Chain(operators) = work { &operators[..] } else { &[] };
    operators.iter().map(|(at, key)| context.job.shape.step(*at, key)).collect()
}

async fn open_alone(
    context: &Context,
    built_in: &Component,
    steps: &[Step],
) -> Result<Pipeline, Stop> {
    let (Context { job, host, .. }, mut parts) = (context, Vec::new());
    let is_built_in = |(config, _): &Step| !matches!(config.operator, Operator::Function(_));
    for run in Vec::from_iter(steps.chunk_by(|a, b| is_built_in(a) && is_built_in(b))) {
        let (config, inputs) = &run[0];
        let Operator::Function(call) = &config.operator else {
            let chain = builtin::open_chain(built_in, run, job.batch_rows, host.options.limits)?;
            parts.push(Pipeline::BuiltIn(chain));
            continue;
        };
        let code = host.functions.get(&call.function, host).await.map_err(Stop::Failed)?;
        let setup = Setup {
            call: (**call).clone(),
            code,
            input: inputs[0].clone(),
            is_updating: config.updating_inputs[0],
            tables: job.shape.plan.sources.iter().map(|it| it.table.name.clone()).collect(),
            max_rows: job.batch_rows,
            limits: host.options.functions,
        };
        parts.push(Pipeline::Function(Box::new(FunctionChain::open(setup).await?)));
    }
    Ok(Pipeline::of(parts))
}

impl Instance {
    pub async fn open(context: &Context, fragment: &Fragment) -> Result<Self, Stop> {
        let Context { job, host, .. } = context;
        let component = host.components.get(job.component, &host.post).await;
        let (component, work) = (component.map_err(Stop::Failed)?, fragment.work.clone());
        let swelling = job.small.filter(|_| fragment.lanes.len() == 1);
        let shared = swelling.and_then(|_| host.components.shared(job.component, &component));
        let steps = steps(context, &work);
        let chain = match shared {
            Some(shared) => Pipeline::BuiltIn(Chain::open_shared(
                shared,
                &builtin::stages(&steps)?,
                job.batch_rows,
            )?),
            None => open_alone(context, &component, &steps).await?,
        };
        Ok(Self {
            chain: Some(chain),
            input_watermarks: vec![NO_WATERMARK; fragment.inputs.len()],
            watermark: NO_WATERMARK,
            wake_at: None,
            given: vec![(0, 0); steps.len()],
            told_at: 0,
            tenancy: shared.and(swelling).map(|swelling| Tenancy { component, work, swelling }),
        })
    }

    pub fn is_shared(&self) -> bool {
        self.tenancy.is_some()
    }

    /// Gives the chain something, which is to be followed by pulls until it is drained.
    pub fn apply(&mut self, context: &Context, call: &Call, now: i64) -> Result<(), Stop> {
        if let (Call::Push(_, batch), Some(tenancy)) = (call, &self.tenancy)
            && !small::fits_shared(batch, tenancy.swelling)
        {
            self.move_out(context)?;
        }
        self.told_at = self.told_at.max(now);
        if let Call::Watermark(input, watermark) = *call
            && let Some(known) = self.input_watermarks.get_mut(input)
        {
            *known = watermark;
        }
        Ok(self.chain.as_mut().map_or(Ok(()), |chain| chain.apply(call, now))?)
    }

    /// Leaves a shared instance if the chain, which must be drained, is to hold so much state.
    pub fn make_room(&mut self, context: &Context, state_bytes: u64) -> Result<(), Stop> {
        if state_bytes > SHARED_STATE_BYTES { self.move_out(context) } else { Ok(()) }
    }

    /// The copy is made as in a move: first the time, and then the bins.
    fn move_out(&mut self, context: &Context) -> Result<(), Stop> {
        let (Some(tenancy), Some(Pipeline::BuiltIn(old))) = (self.tenancy.take(), &mut self.chain)
        else {
            return Ok(());
        };
        let (Context { job, host, .. }, steps) = (context, steps(context, &tenancy.work));
        let mut own =
            builtin::open_chain(&tenancy.component, &steps, job.batch_rows, host.options.limits)?;
        let watermarks = self.input_watermarks.iter().enumerate();
        for call in watermarks.map(|(input, &at)| Call::Watermark(input, at)).chain([Call::Tick]) {
            call.apply(&mut own, self.told_at)?;
            while let Output::Rows(_) = own.pull()? {}
        }
        if old.descriptions()[0].key.is_some() {
            (0..=u8::MAX).try_for_each(|bin| own.load_bin(0, bin, old.copy_bin(0, bin)?))?;
        }
        *old = own;
        self.given.fill((0, 0));
        Ok(())
    }
}
