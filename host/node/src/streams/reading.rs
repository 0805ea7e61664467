//! A stream's segments from an offset on, with the rows and columns of one interest.

use super::Pace;
use super::audience::Audience;
use super::branch::{Branch, Claim};
use super::crowd::{self, Crowds, Member};
use super::cursor::Cursor;
use super::tap::{Seat, Tap, Taps};
use super::upstream::Upstream;
use crate::node::Node;
use crate::{lock, now, peers};
use freshet_federation::frames::FeedRequest;
use freshet_federation::interest::Interest;
use freshet_federation::{Directory, StreamId};
use freshet_model::{Segment, Table};
use std::sync::{Arc, Mutex};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// So many queries read a stream for themselves, each on any thread. The rest are in crowds.
const LONE_READERS: usize = 16;

/// What the readers of one stream on this node have in common.
pub(super) struct Hub {
    taps: Arc<Taps>,
    branch: Arc<Branch>,
    /// Those that read the log, where this node holds it.
    at_the_log: Arc<Audience>,
    lone_places: Arc<Semaphore>,
    crowds: Arc<Mutex<Crowds>>,
    /// The latest that a member of a crowd was given, so that they need no copy each.
    table: Mutex<Option<Arc<Table>>>,
}

impl Hub {
    fn of(node: &Node, stream: StreamId) -> Arc<Self> {
        let new = || {
            let (taps, branch, at_the_log, crowds, table) = Default::default();
            let lone_places = Arc::new(Semaphore::new(LONE_READERS));
            Arc::new(Self { taps, branch, at_the_log, lone_places, crowds, table })
        };
        lock(&node.streams.hubs).entry(stream).or_insert_with(new).clone()
    }

    fn share(&self, table: Table) -> Arc<Table> {
        let mut shared = lock(&self.table);
        shared.take_if(|shared| **shared != table);
        shared.get_or_insert_with(|| table.into()).clone()
    }
}

pub(super) struct Reading {
    node: Arc<Node>,
    stream: StreamId,
    pub table: Arc<Table>,
    hub: Arc<Hub>,
    offset: u64,
    source: Source,
    _claim: Option<Claim>,
    _lone_place: Option<OwnedSemaphorePermit>,
}

enum Source {
    Log(Box<Cursor>),
    /// What a search leaves out is this reader's alone, so it is not shared until that is over.
    Search(Box<Upstream>, Arc<Interest>),
    Shared(Seat),
    Crowd(Member),
}

impl Reading {
    /// For one of this node's queries, which may hear of offsets with no rows as late as its pace
    /// allows.
    pub async fn for_query(
        node: &Arc<Node>,
        request: FeedRequest,
        pace: Pace,
    ) -> Result<Self, String> {
        let FeedRequest { stream, offset, since, .. } = request;
        let hub = Hub::of(node, stream);
        let _lone_place = hub.lone_places.clone().try_acquire_owned().ok();
        // The futures are boxed because a query would carry their size for as long as it runs.
        if _lone_place.is_some() || since.is_some() {
            return Ok(Self { _lone_place, ..Box::pin(Self::open(node, request, true)).await? });
        }
        let table = hub.share(Box::pin(table_for(node, stream, &request.interest)).await?);
        let source = Source::Crowd(crowd::join(node, &hub.crowds, &table, request, pace));
        Ok(Self {
            node: node.clone(),
            stream,
            table,
            hub,
            offset,
            source,
            _claim: None,
            _lone_place,
        })
    }

    /// `is_own` if it is for this entity's queries, and not for a child's.
    pub async fn open(
        node: &Arc<Node>,
        request: FeedRequest,
        is_own: bool,
    ) -> Result<Self, String> {
        let FeedRequest { stream, offset, since, .. } = request;
        let table = Arc::new(table_for(node, stream, &request.interest).await?);
        let interest = Arc::new(request.interest.clone());
        let hub = Hub::of(node, stream);
        let joins_tree = is_own && stream.owner != node.id;
        let _claim = joins_tree.then(|| hub.branch.claim(node, stream, interest.clone()));
        let source = match (node.streams.owned(stream), since) {
            (Some(owned), _) => {
                let cursor =
                    Cursor::open(node, owned, &hub.at_the_log, interest.clone(), (offset, since));
                Source::Log(Box::new(
                    cursor.map_err(|why| format!("stream `{}`: {why:#}", table.name))?,
                ))
            }
            (None, Some(_)) => {
                let upstream = Upstream::new(node, &hub.branch, Table::clone(&table), request);
                Source::Search(Box::new(upstream), interest)
            }
            (None, None) => Source::Shared(Seat::new(hub.taps.clone(), interest)),
        };
        Ok(Self {
            node: node.clone(),
            stream,
            table,
            hub,
            offset,
            source,
            _claim,
            _lone_place: None,
        })
    }

    /// The next segment and when it reached this node, or `None` at the end of the stream.
    /// Dropping the future loses no rows.
    pub async fn next(&mut self) -> Result<Option<(Segment, i64)>, String> {
        let Self { node, stream, table, hub, .. } = self;
        let open = |interest: Interest, offset| {
            // Another reader may want a column that was added since this one began.
            let known = node.directory().stream(*stream).map(|it| it.table.clone());
            let table = known.ok_or_else(|| node.directory().fate_of(*stream))?;
            let request =
                FeedRequest { stream: *stream, interest, offset, since: None, direct: false };
            Ok(Tap::fed_by(Upstream::new(node, &hub.branch, table, request)))
        };
        let next = match &mut self.source {
            Source::Log(cursor) => Box::pin(cursor.next())
                .await
                .map_err(|why| format!("stream `{}`: {why:#}", table.name))?,
            Source::Shared(seat) => Box::pin(seat.next(self.offset, open)).await?,
            Source::Crowd(member) => member.next().await?,
            Source::Search(upstream, interest) => {
                let next = Box::pin(upstream.next()).await?;
                if upstream.request().since.is_none() {
                    self.source = Source::Shared(Seat::new(hub.taps.clone(), interest.clone()));
                }
                next.map(|segment| (segment, now()))
            }
        };
        self.offset = next.as_ref().map_or(self.offset, |(segment, _)| segment.offsets.end);
        Ok(next)
    }

    /// The owner's clock at its latest pulse that has come this way.
    pub fn beat(&self) -> i64 {
        match &self.source {
            Source::Log(_) => now(),
            Source::Search(..) | Source::Crowd(_) => 0,
            Source::Shared(seat) => seat.beat(),
        }
    }

    /// Waits until the stream leaves the catalog, and gives the reason to stop.
    pub fn until_dropped(&self) -> impl Future<Output = String> + use<> {
        let (mut directory, stream) = (self.node.watch_directory(), self.stream);
        async move {
            let known = directory.wait_for(|known| known.stream(stream).is_none()).await;
            known.map_or_else(|_| "the node has stopped".into(), |known| known.fate_of(stream))
        }
    }
}

/// The stream's table, which others may have to tell this node of if it has gained a column.
async fn table_for(node: &Node, stream: StreamId, interest: &Interest) -> Result<Table, String> {
    let look = |directory: &Directory| {
        let unknown = || format!("`{}` does not know stream {stream}; was it dropped?", node.name);
        let table = &directory.stream(stream).ok_or_else(unknown)?.table;
        interest.check(table).map_err(|why| format!("stream `{}`: {why}", table.name))?;
        Ok(table.clone())
    };
    peers::find(node, |directory| look(directory).ok()).await;
    look(&node.directory())
}
