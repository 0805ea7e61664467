//! Gathers each tree, with the rows and bytes on its links, when `status` asks.

use super::{call, parent};
use crate::lock;
use crate::node::Node;
use crate::peers::within;
use freshet_federation::dissemination::{Branch, Call, Standing, Survey};
use freshet_federation::{EntityId, Stream, StreamId};
use futures::future::join_all;
use futures::stream::{self, StreamExt};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::Duration;
use tokio::task::block_in_place;
use tokio::time::{Instant, timeout_at};

const MOST_LINKS: usize = 256;
/// How many trees are gathered at once, which bounds the links that it takes to any one peer.
const TREES_AT_ONCE: usize = 16;
/// How long the members have to give their counts, and all the owners to give their trees.
const TIME_TO_COUNT: Duration = Duration::from_secs(1);
const TIME_TO_SURVEY: Duration = Duration::from_secs(2);

#[derive(Debug, Serialize, Deserialize)]
pub struct TreeStatus {
    pub stream: String,
    pub owner: String,
    /// The owner's `tree.fanout`.
    pub fanout: u16,
    /// How many entities read the stream, besides its owner.
    pub members: usize,
    /// How many of them the owner feeds above its fan-out, because no relay has room.
    pub overflow: usize,
    /// At most 256, parents first: this entity's way up, its children, and those nearest the owner.
    pub links: Vec<LinkStatus>,
    /// How many rows the stream has had, and the size of a recent one with all its columns, which
    /// is what a link would carry with nothing filtered or packed.
    pub rows: Option<u64>,
    pub row_bytes: Option<u64>,
    /// Why the owner did not describe the tree. Only this entity's own link is then known.
    pub error: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LinkStatus {
    pub parent: String,
    pub child: String,
    pub standing: Standing,
    /// How many entities the child feeds, directly or not.
    pub below: usize,
    /// What the child has received, from this parent and earlier ones. Absent if it did not say.
    pub rows: Option<u64>,
    pub bytes: Option<u64>,
}

/// Of the streams that others read from this entity, and of those that it reads or, if
/// `is_curious`, may read.
pub(crate) async fn status(node: &Arc<Node>, is_curious: bool) -> Vec<TreeStatus> {
    let deadline = Instant::now() + TIME_TO_SURVEY;
    let traffic = node.head().map(|head| head.delegation.traffic(node)).unwrap_or_default();
    let trees = stream::iter(node.directory().streams().to_vec()).map(|stream| {
        let received = traffic.get(&stream.id).map(|it| (it.rows_in, it.bytes_in));
        tree(node, stream, received, deadline, is_curious)
    });
    trees.buffered(TREES_AT_ONCE).collect::<Vec<_>>().await.into_iter().flatten().collect()
}

async fn tree(
    node: &Arc<Node>,
    stream: Stream,
    received: Option<(u64, u64)>,
    deadline: Instant,
    is_curious: bool,
) -> Option<TreeStatus> {
    let Stream { id, table, .. } = stream;
    let (survey, error) = if id.owner == node.id {
        (survey_until(node, id, node.id, deadline.min(Instant::now() + TIME_TO_COUNT)).await, None)
    } else {
        let parent = parent(node, id);
        let is_of_interest = is_curious
            && !node.directory().is_restricted(id)
            && node.liveness.is_up(id.owner) != Some(false);
        if parent.is_none() && received.is_none() && !is_of_interest {
            return None;
        }
        let (time, asked) = (deadline - Instant::now(), Call::Survey(id));
        match within(time, call::<Survey>(node, id.owner, &asked)).await {
            Ok((survey, _)) => (survey, None),
            Err(why) => {
                let standing = Standing::Waiting;
                let own = Branch { entity: node.id, parent: parent?, standing, below: 0, received };
                let survey = Survey { members: 1, branches: vec![own], ..Survey::default() };
                (survey, Some(format!("{why:#}")))
            }
        }
    };
    let links = survey.branches.into_iter().take(MOST_LINKS).map(|it| LinkStatus {
        parent: node.name_of(it.parent),
        child: node.name_of(it.entity),
        standing: it.standing,
        below: it.below,
        rows: it.received.map(|it| it.0),
        bytes: it.received.map(|it| it.1),
    });
    let Survey { fanout, members, overflow, .. } = survey;
    let (stream, owner, links) = (table.name, node.name_of(id.owner), links.collect());
    if members == 0 {
        return None;
    }
    let measured = match is_curious && error.is_none() {
        true => within(TIME_TO_COUNT, crate::queries::measure(node, id)).await.ok(),
        false => None,
    };
    let (rows, row_bytes) = measured.map(|it| (it.next_offset, it.row_bytes)).unzip();
    Some(TreeStatus { stream, owner, fanout, members, overflow, links, rows, row_bytes, error })
}

/// Of a stream that this entity owns.
pub(super) async fn survey(node: &Node, stream: StreamId, asker: EntityId) -> Survey {
    survey_until(node, stream, asker, Instant::now() + TIME_TO_COUNT).await
}

async fn survey_until(node: &Node, stream: StreamId, asker: EntityId, deadline: Instant) -> Survey {
    let Some(tree) = lock(&node.trees.kept).get(&stream).cloned() else { return Survey::default() };
    let mut survey = block_in_place(|| lock(&tree).keeper.survey(asker, MOST_LINKS));
    let counts = survey.branches.iter_mut().map(|branch| async move {
        let count = Call::Count(stream);
        let answer = timeout_at(deadline, call::<Option<_>>(node, branch.entity, &count)).await;
        branch.received = answer.ok().and_then(Result::ok).map(|it| it.0.unwrap_or((0, 0)));
    });
    join_all(counts).await;
    survey
}
