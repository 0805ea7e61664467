//! A client's hold on a query's results, which outlasts a connection that may only have broken.

use super::{AskedQuery, Follower};
use crate::node::Node;
use bytes::Bytes;
use std::sync::Arc;
use std::time::Duration;
use tokio::runtime::Handle;
use tokio::time::timeout;

/// How long a detached query keeps the place of a client that was cut off.
const DETACHED_LINGER: Duration = Duration::from_secs(3);

/// Dropping the last one cancels a query that is not detached.
pub(crate) struct Tie {
    query: Arc<AskedQuery>,
    follower: Option<Follower>,
    /// Among those of its query. An onlooker has none.
    number: Option<u64>,
    linger: Duration,
}

impl Tie {
    /// `is_remote` if the connection can break while the client lives.
    pub fn new(node: &Node, query: &Arc<AskedQuery>, follower: Follower, is_remote: bool) -> Self {
        let mut number = 0;
        query.ties.send_modify(|ties| {
            *ties += 1;
            number = *ties;
        });
        let linger = match query.is_detached {
            _ if !is_remote => Duration::ZERO,
            true => DETACHED_LINGER,
            false => node.options.queries.retry_for,
        };
        Self { query: query.clone(), follower: Some(follower), number: Some(number), linger }
    }

    /// For one who watches another's attached query, and whose going changes nothing.
    pub fn onlooker(query: &Arc<AskedQuery>, follower: Follower) -> Self {
        Self {
            query: query.clone(),
            follower: Some(follower),
            number: None,
            linger: Duration::ZERO,
        }
    }

    /// The next report, as a frame, or `None` after the last. Dropping the future loses none.
    pub async fn next(&mut self) -> Option<Bytes> {
        self.follower.as_mut()?.next().await
    }
}

impl Drop for Tie {
    fn drop(&mut self) {
        let (query, follower, linger) = (self.query.clone(), self.follower.take(), self.linger);
        let (Ok(runtime), Some(number)) = (Handle::try_current(), self.number) else { return };
        runtime.spawn(async move {
            let mut ties = query.ties.subscribe();
            let is_back = timeout(linger, ties.wait_for(|ties| *ties > number)).await.is_ok();
            drop(follower);
            if !is_back && !query.is_detached {
                query.cancel();
                query.log.release();
            }
        });
    }
}
