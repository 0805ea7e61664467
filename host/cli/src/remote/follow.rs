//! Prints a query's results as they come from the node.

use crate::arguments::{OutputArgs, RetryArgs};
use crate::outcome::{Interrupt, pass_on, warn};
use anyhow::{Result, bail};
use freshet_formats::{Emit, Output, ResultWriter};
use freshet_model::Plan;
use freshet_model::plan::Operator;
use freshet_model::results::{Event, LateRows};
use freshet_node::{Delivery, Subscription};
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

/// How often a query that goes on says that more rows were late.
const LATE_REMINDER: Duration = Duration::from_secs(10);
/// These follow the rows that they are about.
const TIME_FOR_WARNINGS: Duration = Duration::from_millis(500);

pub enum Ending {
    Finished,
    Cancelled,
    /// By Ctrl-C.
    Interrupted,
}

/// The most rows that a plan can give, if it ends in a `LIMIT` that takes none back.
pub fn row_limit(plan: &Plan) -> Option<u64> {
    let mut node = plan.output();
    while let Operator::Compute { filter: None, .. } = node.operator {
        node = &plan.nodes[node.inputs[0]];
    }
    let Operator::Rank(rank) = &node.operator else { return None };
    let is_plain = rank.keys.is_empty() && rank.order.is_empty() && !node.updating;
    is_plain.then(|| rank.limit.saturating_sub(rank.skip))
}

/// It stops soon after `limit` rows, even if the query's streams are open.
pub fn follow(
    results: &mut Subscription,
    output: &OutputArgs,
    retry: &RetryArgs,
    limit: Option<u64>,
) -> Result<Ending> {
    results.retry_for = retry.retry_for.unwrap_or(Duration::from_secs(30));
    let output =
        Output::of_plan(&results.plan, output.format, output.emit.unwrap_or(Emit::Changes));
    let mut writer = ResultWriter::new(Box::new(io::stdout()), output);
    let mut late = LateNotice { total: LateRows::default(), told: 0, told_at: Instant::now() };
    let ending = print(results, &mut writer, &mut late, limit);
    // A table that was cut short is not the final one.
    let is_whole = matches!(ending, Ok(Ending::Finished | Ending::Cancelled));
    let finished = if is_whole { writer.finish().map(drop) } else { Ok(()) };
    late.tell();
    finished?;
    ending
}

fn print(
    results: &mut Subscription,
    writer: &mut ResultWriter,
    late: &mut LateNotice,
    limit: Option<u64>,
) -> Result<Ending> {
    let (interrupt, mut full_since) = (Interrupt::watch()?, None);
    while !interrupt.has_come() {
        if limit.is_some_and(|limit| results.position() >= limit)
            && full_since.get_or_insert_with(Instant::now).elapsed() > TIME_FOR_WARNINGS
        {
            return Ok(Ending::Finished);
        }
        match results.receive()? {
            Delivery::Event(Event::Rows(rows)) => {
                writer.write(&rows).and_then(|()| writer.flush())?
            }
            Delivery::Event(Event::Warning(text)) => pass_on(&text),
            Delivery::Event(Event::Late(total)) => late.total = total,
            Delivery::Event(Event::Failed(why)) => bail!(why),
            Delivery::Event(Event::Finished) => return Ok(Ending::Finished),
            Delivery::Outage(why) => {
                warn(format_args!("{why}; waiting for up to {:?}", results.retry_for))
            }
            Delivery::Cancelled => return Ok(Ending::Cancelled),
            Delivery::Event(Event::Progress(_)) | Delivery::Idle => check_reader()?,
        }
        if late.told_at.elapsed() > LATE_REMINDER {
            late.tell();
        }
    }
    Ok(Ending::Interrupted)
}

/// Notices a closed pipe without writing to it, so that `| head` also ends a query that is quiet.
fn check_reader() -> io::Result<()> {
    let mut stdout = libc::pollfd { fd: libc::STDOUT_FILENO, events: 0, revents: 0 };
    // SAFETY: the pointer is to one valid `pollfd`, as the count says.
    unsafe { libc::poll(&mut stdout, 1, 0) };
    let closed = stdout.revents & (libc::POLLERR | libc::POLLHUP) != 0;
    if closed { Err(ErrorKind::BrokenPipe.into()) } else { Ok(()) }
}

struct LateNotice {
    total: LateRows,
    told: u64,
    told_at: Instant,
}

impl LateNotice {
    fn tell(&mut self) {
        if let Some(warning) = self.total.warning().filter(|_| self.total.rows > self.told) {
            warn(warning);
            (self.told, self.told_at) = (self.total.rows, Instant::now());
        }
    }
}
