//! A query's results as JSON: in server-sent events whose ids are their numbers, or all at once.

use crate::api::{ColumnEntry, TableBody};
use crate::queries::{AskedQuery, Tie};
use anyhow::{Error, Result, ensure};
use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use freshet_federation::frames::{self, Report};
use freshet_formats::{MessageEncoder, with_signs};
use freshet_model::{Batch, DataType, Field, Plan};
use freshet_store::wire;
use futures::{StreamExt, stream};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::Write;
use std::time::Duration;
use tokio::time::timeout;

/// After this long with nothing to say, a comment lets each end check on the other.
const PULSE: Duration = Duration::from_secs(1);
/// Of the rows in one answer.
const MAX_TABLE_BYTES: usize = 64 << 20;

fn encoder(columns: &[Field], plan: &Plan) -> Result<MessageEncoder> {
    MessageEncoder::new(columns, &BTreeMap::new(), &plan.settings.zone).map_err(Error::msg)
}

pub(super) fn add_rows(table: &mut TableBody, rows: &Batch, plan: &Plan) -> Result<()> {
    let objects = encoder(&plan.output().schema, plan)?.encode(rows).map_err(Error::msg)?;
    table.bytes += objects.data.len() + 16 * rows.rows;
    ensure!(
        table.bytes <= MAX_TABLE_BYTES,
        "the rows take more than {} MiB\n  fix: add a LIMIT, or read them as events",
        MAX_TABLE_BYTES >> 20
    );
    objects.iter().try_for_each(|object| {
        table.rows.push(RawValue::from_string(String::from_utf8(object.to_vec())?)?);
        Ok(())
    })
}

fn event(name: &str, data: &Value) -> Vec<u8> {
    format!("event: {name}\ndata: {data}\n\n").into_bytes()
}

struct Events {
    tie: Tie,
    plan: Plan,
    encoder: MessageEncoder,
    /// The number of the last result that was read, and of the last that is not wanted.
    read: u64,
    after: u64,
}

/// The tie gives the results that follow number `before`.
pub(super) fn body(query: &AskedQuery, tie: Tie, before: u64, after: u64) -> Result<Response> {
    let plan = Plan::from_json(&query.request.plan).map_err(Error::msg)?;
    let (schema, updating) = (&plan.output().schema, plan.output().updating);
    let start = json!({"name": query.request.name, "id": query.id, "columns": ColumnEntry::all(schema), "updating": updating, "after": after});
    let sign = updating.then(|| Field::new("_op", DataType::String));
    let encoder = encoder(&Vec::from_iter(sign.into_iter().chain(schema.iter().cloned())), &plan)?;
    let rest =
        stream::unfold(Events { tie, plan, encoder, read: before, after }, async |mut events| {
            let text = match timeout(PULSE, events.tie.next()).await {
                Ok(frame) => events.text_of(&frame?),
                Err(_) => Ok(b":\n\n".to_vec()),
            };
            Some((text, events))
        });
    let chunks = stream::iter([Ok(event("start", &start))]).chain(rest);
    let headers =
        [(header::CONTENT_TYPE, "text/event-stream"), (header::CACHE_CONTROL, "no-store")];
    Ok((headers, Body::from_stream(chunks)).into_response())
}

impl Events {
    fn text_of(&mut self, frame: &[u8]) -> Result<Vec<u8>> {
        Ok(match frames::decode(frame)? {
            (Report::Rows, rows) => {
                let (rows, mut text) = (wire::batch(rows, &self.plan.output().schema)?, Vec::new());
                let rows = if self.plan.output().updating { with_signs(&rows) } else { rows };
                for object in self.encoder.encode(&rows).map_err(Error::msg)?.iter() {
                    self.read += 1;
                    if self.read > self.after {
                        write!(text, "id: {}\ndata: ", self.read)?;
                        text.extend_from_slice(object);
                        text.extend_from_slice(b"\n\n");
                    }
                }
                text
            }
            (Report::Progress(_), _) => Vec::new(),
            (Report::Warning(text), _) => event("warning", &json!({"message": text})),
            (Report::Late(late), _) => {
                event("late", &json!({"rows": late.rows, "message": late.warning()}))
            }
            (Report::Failed(why), _) => event("end", &json!({"state": "failed", "error": why})),
            (Report::Cancelled, _) => event("end", &json!({"state": "cancelled"})),
            (Report::Finished, _) => event("end", &json!({"state": "finished"})),
        })
    }
}
