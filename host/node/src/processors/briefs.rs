//! What the head tells its processors each second, and what they answer.

use crate::lock;
use crate::node::Node;
use crate::peers::{self, grant, within};
use anyhow::{Context, Result, bail};
use freshet_federation::frames::Request;
use freshet_federation::internal::{Brief, Charter, Internal, Tally};
use freshet_federation::queries::Given;
use freshet_net::Link;
use futures::future::join_all;
use std::time::Duration;

/// A processor that takes longer is told again in the next period.
const TIME_TO_BRIEF: Duration = Duration::from_secs(1);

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
    let (link, delegation) =
        (peers::open_processor(node, processor).await?, &node.head()?.delegation);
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

/// What has passed some gates, here and at the processors that answer in time.
pub(crate) async fn count_given(node: &Node, gates: &[u64]) -> Vec<Given> {
    let (names, request) = (node.processors(), &Request::Internal(Internal::Count(gates.to_vec())));
    let count = async |name: &String| {
        let asking = async {
            peers::ask::<Vec<Given>>(peers::open_processor(node, name).await?, request).await
        };
        within(TIME_TO_BRIEF, asking).await.map(|(counts, _)| counts).unwrap_or_default()
    };
    let mut sums = node.gates.given(gates);
    for counts in
        join_all(Vec::from_iter(names.iter().filter(|it| node.mesh.is_linked(it)).map(count))).await
    {
        for (sum, Given { rows, late }) in sums.iter_mut().zip(counts) {
            *sum =
                Given { rows: sum.rows.saturating_add(rows), late: sum.late.saturating_add(late) };
        }
    }
    sums
}
