//! A query's results as the body of an answer: frames, each after its four-byte length.

use crate::api::QueryStarted;
use crate::queries::{Snapshot, Tie};
use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use freshet_federation::frames::{self, Report};
use freshet_model::results::Event;
use freshet_store::wire;
use futures::{StreamExt, stream};
use std::convert::Infallible;
use std::time::Duration;
use tokio::time::timeout;

/// After this long with nothing to say, an empty frame lets each end check on the other.
const PULSE: Duration = Duration::from_millis(200);

/// The first frame is JSON, and the rest are reports.
pub(super) fn body(started: &QueryStarted, tie: Tie) -> Response {
    let rest = stream::unfold(tie, async |mut tie| {
        let frame = timeout(PULSE, tie.next()).await.unwrap_or(Some(Default::default()))?;
        Some((frame, tie))
    });
    framed(started, rest)
}

pub(super) fn of_snapshot(started: &QueryStarted, snapshot: Snapshot) -> Response {
    let rest = stream::unfold(Some(snapshot), async |snapshot| {
        let mut snapshot = snapshot?;
        let (frame, goes_on) = match timeout(PULSE, snapshot.next()).await {
            Ok(Event::Rows(rows)) => {
                let mut frame = frames::encode(&Report::Rows);
                wire::put_batch(&mut frame, &rows);
                (frame, true)
            }
            Ok(Event::Warning(text)) => (frames::encode(&Report::Warning(text)), true),
            Ok(Event::Failed(why)) => (frames::encode(&Report::Failed(why)), false),
            Ok(Event::Finished) => (frames::encode(&Report::Finished), false),
            _ => (Vec::new(), true),
        };
        Some((frame.into(), goes_on.then_some(snapshot)))
    });
    framed(started, rest)
}

fn framed(
    started: &QueryStarted,
    rest: impl futures::Stream<Item = bytes::Bytes> + Send + 'static,
) -> Response {
    let first = serde_json::to_vec(started).expect("the header is plain data");
    let chunks = stream::iter([first.into()]).chain(rest).map(|frame: bytes::Bytes| {
        Ok::<_, Infallible>([&(frame.len() as u32).to_le_bytes()[..], &frame].concat())
    });
    let kind = [(header::CONTENT_TYPE, "application/vnd.freshet.results.v1")];
    (kind, Body::from_stream(chunks)).into_response()
}
