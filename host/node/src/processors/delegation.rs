//! The head's part in delegation: measures each stream's rate, keeps the roster, and tells it to
//! the processors, who answer with their traffic.

use super::spread::{self, Candidate, Flow};
use crate::lock;
use crate::node::Node;
use crate::peers::{self, grant, within};
use anyhow::{Context, Result, bail};
use freshet_federation::frames::Request;
use freshet_federation::internal::{Brief, Charter, Internal, Tally, Traffic};
use freshet_federation::{Stream, StreamId};
use freshet_net::Link;
use futures::future::join_all;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

const PERIOD: Duration = Duration::from_secs(1);
/// For how many periods in a row an imbalance must last.
const LASTING: u32 = 5;
/// The weight of the latest period in a stream's rate.
const SMOOTHING: f64 = 0.5;
/// A processor that takes longer is told again in the next period.
const TIME_TO_BRIEF: Duration = Duration::from_secs(1);

pub(crate) struct Delegation {
    pub(super) marks: Mutex<Marks>,
    /// The latest from each processor.
    tallies: Mutex<HashMap<String, Tally>>,
    /// For each stream, its rows so far and its rate.
    rates: Mutex<HashMap<StreamId, (u64, f64)>>,
    poked: Notify,
    /// The revision of the holds that every processor has answered. Locked while they are asked.
    holds_known: tokio::sync::Mutex<u64>,
}

/// The processors that are to get no work.
pub(super) struct Marks {
    /// As in the head's folder.
    pub drained: BTreeSet<String>,
    pub leaving: BTreeSet<String>,
}

impl Delegation {
    pub fn new(drained: BTreeSet<String>) -> Self {
        let marks = Mutex::new(Marks { drained, leaving: BTreeSet::new() });
        let (tallies, rates, poked, holds_known) = Default::default();
        Self { marks, tallies, rates, poked, holds_known }
    }

    pub fn is_drained(&self, processor: &str) -> bool {
        let marks = lock(&self.marks);
        marks.drained.contains(processor) || marks.leaving.contains(processor)
    }

    pub fn is_leaving(&self, processor: &str) -> bool {
        lock(&self.marks).leaving.contains(processor)
    }
    /// Of the whole entity, for each stream that it has sent or received.
    pub fn traffic(&self, node: &Node) -> BTreeMap<StreamId, Traffic> {
        let tallies = lock(&self.tallies);
        let mut all = node.streams.traffic();
        for (name, tally) in &*tallies {
            for (stream, traffic) in &tally.streams {
                let sum = all.entry(*stream).or_default();
                sum.add_counts(traffic);
                sum.children.extend(traffic.children.iter().filter(|_| node.mesh.is_linked(name)));
            }
        }
        all
    }

    /// What a processor counted before it restarted goes to the head's account.
    fn note(&self, node: &Node, processor: &str, tally: Tally) {
        node.gates.note(&tally.passed);
        let (run, mut tallies) = (tally.run, lock(&self.tallies));
        let ended = tallies.insert(processor.to_owned(), tally).filter(|it| it.run != run);
        for (stream, traffic) in ended.into_iter().flat_map(|it| it.streams) {
            node.streams.count(stream, |own| own.add_counts(&traffic));
        }
    }

    /// The streams that the entity owns or receives, and how many rows each has had.
    fn rows(&self, node: &Node) -> Vec<(StreamId, String, u64)> {
        let (traffic, directory) = (self.traffic(node), node.directory());
        let rows = |Stream { id, table }: &Stream| {
            let stored = node.streams.owned(*id).map(|owned| owned.extent().offsets.end);
            Some((*id, table.name.clone(), stored.or(traffic.get(id).map(|it| it.rows_in))?))
        };
        directory.streams().iter().filter_map(rows).collect()
    }

    fn measure(&self, node: &Node, seconds: f64) {
        for (stream, _, rows) in self.rows(node) {
            let mut rates = lock(&self.rates);
            let (before, rate) = rates.entry(stream).or_insert((rows, 0.0));
            *rate += SMOOTHING * (rows.saturating_sub(*before) as f64 / seconds - *rate);
            *before = rows;
        }
    }
}

/// Has the roster looked at, since a processor has come or gone.
pub(super) fn poke(node: &Node) {
    node.head().inspect(|head| head.delegation.poked.notify_one()).ok();
}

/// Runs for as long as the head does.
pub(super) async fn keep(node: Arc<Node>) -> Result<()> {
    let delegation = &node.head()?.delegation;
    let (mut measured, mut uneven_periods) = (Instant::now(), 0);
    loop {
        if timeout_at(measured + PERIOD, delegation.poked.notified()).await.is_ok() {
            revise(&node, false)?;
        } else {
            delegation.measure(&node, measured.elapsed().as_secs_f64());
            measured = Instant::now();
            node.gates.sweep();
            let is_due = uneven_periods >= LASTING;
            let is_uneven = revise(&node, is_due)?.is_uneven;
            uneven_periods = if is_uneven && !is_due { uneven_periods + 1 } else { 0 };
        }
        // Not waited for, so that a frozen processor does not delay a handover.
        let node = node.clone();
        tokio::spawn(async move { brief_all(&node).await });
    }
}

/// Returns once every stream has a fit delegate, and the processors have been told of any change.
pub(crate) async fn review(node: &Node) -> Result<()> {
    if revise(node, false)?.changed {
        brief_all(node).await;
    }
    Ok(())
}

/// The same, unless this stream has a delegate already, which is then kept fit.
pub(crate) async fn ensure_delegate(node: &Node, stream: StreamId) -> Result<()> {
    let has_one = node.streams.roster.borrow().delegates.contains_key(&stream);
    if has_one { Ok(()) } else { review(node).await }
}

struct Revision {
    changed: bool,
    is_uneven: bool,
}

fn revise(node: &Node, may_relieve: bool) -> Result<Revision> {
    let head = node.head()?;
    let (delegation, mut is_uneven) = (&head.delegation, false);
    // All is read under the roster's lock, so that an older view cannot overwrite a newer.
    let changed = node.streams.roster.send_if_modified(|roster| {
        let (names, streams) = (node.processors(), delegation.rows(node));
        let candidate = |name: &String| Candidate {
            up: *name == node.name || node.mesh.is_linked(name),
            drained: delegation.is_drained(name),
        };
        let flow = |(stream, ..): &(StreamId, String, u64)| Flow {
            rate: lock(&delegation.rates).get(stream).map_or(0.0, |it| it.1),
            delegate: names.iter().position(|name| roster.delegates.get(stream) == Some(name)),
        };
        let candidates: Vec<_> = names.iter().map(candidate).collect();
        let mut flows: Vec<_> = streams.iter().map(flow).collect();
        spread::assign(&mut flows, &candidates);
        let relief = spread::relief(&flows, &candidates);
        is_uneven = relief.is_some();
        if let Some((stream, to)) = relief.filter(|_| may_relieve) {
            flows[stream].delegate = Some(to);
        }
        let before = roster.revision;
        for ((stream, name, _), flow) in streams.iter().zip(flows) {
            let delegate = flow.delegate.and_then(|at| names.get(at)).unwrap_or(&node.name);
            let earlier = roster.delegates.insert(*stream, delegate.clone());
            if earlier.as_ref() != Some(delegate) {
                (roster.run, roster.revision) = (node.run, roster.revision + 1);
                head.entity.manager().set_delegate(name, delegate);
                earlier
                    .inspect(|it| tracing::info!("`{it}` hands stream `{name}` to `{delegate}`"));
            }
        }
        roster.revision != before
    });
    Ok(Revision { changed, is_uneven })
}

/// Tells the roster to each processor that is up, and takes in its traffic.
pub(crate) async fn brief_all(node: &Node) {
    let names = node.processors();
    join_all(names.iter().filter(|it| node.mesh.is_linked(it)).map(|it| brief(node, it))).await;
}

/// Returns once every processor that may have work has obeyed the present holds, and said what has
/// passed its gates. Queries that move at once share a round of briefs.
pub(crate) async fn share_holds(node: &Node) -> Result<()> {
    let wanted = node.gates.revision();
    let mut known = node.head()?.delegation.holds_known.lock().await;
    if *known < wanted {
        let revision = node.gates.revision();
        brief_each(node).await?;
        *known = revision;
    }
    Ok(())
}

async fn brief_each(node: &Node) -> Result<()> {
    let (names, manager) = (node.processors(), node.head()?.entity.manager());
    for name in names.iter().filter(|it| node.mesh.is_wavering(it)) {
        if manager.overview().processors.iter().any(|it| it.name == *name && it.up) {
            bail!("processor `{name}` is out of touch");
        }
    }
    let briefing = async |name: &String| {
        let briefed = within(node.options.patience, exchange(node, name)).await;
        briefed.with_context(|| format!("processor `{name}` does not answer"))
    };
    let linked = names.iter().filter(|it| node.mesh.is_linked(it));
    join_all(Vec::from_iter(linked.map(briefing))).await.into_iter().collect()
}

pub(super) async fn brief(node: &Node, processor: &str) {
    if let Err(error) = within(TIME_TO_BRIEF, exchange(node, processor)).await {
        tracing::debug!("could not brief processor `{processor}`: {error:#}");
    }
}

async fn exchange(node: &Node, processor: &str) -> Result<()> {
    let presence = node.presence_of(processor).context("it is not enrolled")?;
    let (link, delegation) = (peers::open_to(node, &presence).await?, &node.head()?.delegation);
    let noted = lock(&delegation.tallies).get(processor).map(|it| it.passed.clone());
    let (roster, holds) = (node.streams.roster.borrow().clone(), node.gates.holds());
    let is_drained = node.head()?.hosted.is_drained();
    let charter =
        node.key().ok().map(|_| Charter { options: node.options.of_the_entity(), is_drained });
    let brief = Brief { roster, holds, noted: noted.unwrap_or_default(), charter };
    let (tally, _) = peers::ask(link, &Request::Internal(Internal::Brief(brief))).await?;
    delegation.note(node, processor, tally);
    Ok(())
}

/// A processor's side of [`brief`].
pub(super) async fn take_brief(node: &Node, brief: Brief, link: Link) -> Result<()> {
    let Brief { roster, holds, noted, charter } = brief;
    if let Some(charter) = charter.filter(|it| lock(&node.charter).as_ref() != Some(it)) {
        // On a full disk it is tried again with the next brief.
        let saved = tokio::task::block_in_place(|| node.home.save_charter(&charter));
        *lock(&node.charter) = saved.ok().map(|()| charter);
    }
    let passed = node.gates.obey(holds, &noted);
    let streams: Vec<_> = roster.delegates.keys().copied().collect();
    node.streams.roster.send_if_modified(|held| {
        let is_news = roster.run != held.run || roster.revision > held.revision;
        if is_news {
            *held = roster;
        }
        is_news
    });
    // Now, and not while a move waits for a stream to be opened.
    peers::find(node, |known| streams.iter().try_for_each(|&it| known.stream(it).map(drop))).await;
    Ok(grant(&link, Tally { run: node.run, streams: node.streams.traffic(), passed }).await?)
}
