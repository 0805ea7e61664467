//! Posts each result to a URL, with its number as the idempotency key. A node receives webhooks on
//! its own port.

use crate::declaration::{Declaration, Value};
use crate::settings::Settings;
use crate::sink::{Messages, Sink};
use crate::worker::in_time;
use crate::{Endpoint, http, tls};
use anyhow::Result;
use async_trait::async_trait;
use freshet_formats::Format;
use freshet_model::Batch;
use reqwest::header::CONTENT_TYPE;
use url::Url;

pub const DECLARATION: Declaration = Declaration {
    required: &[],
    options: &[
        &[("url", Value::Url(http::SCHEMES)), ("webhook.token", Value::Credential)],
        http::OPTIONS,
        tls::LOGIN,
        tls::OPTIONS,
    ],
    has_format: true,
};

pub struct Writer {
    client: reqwest::Client,
    url: Url,
    /// `None` if the table has a header for it.
    kind: Option<&'static str>,
    id: String,
    messages: Messages,
}

impl Writer {
    pub fn open(Endpoint { table, id, zone, .. }: &Endpoint, settings: &Settings) -> Result<Self> {
        let ((client, url), messages) = (http::client(settings)?, Messages::of(table, zone)?);
        let kind = match messages.0.format() {
            _ if http::headers(settings, &url)?.contains_key(CONTENT_TYPE) => None,
            Format::Json => Some("application/json"),
            Format::Csv => Some("text/csv"),
            _ => Some("application/octet-stream"),
        };
        Ok(Self { client, url, kind, id: id.clone(), messages })
    }
}

#[async_trait(?Send)]
impl Sink for Writer {
    /// A key must stand for the same rows when it is sent again.
    fn most_rows(&self) -> usize {
        1
    }

    async fn write(&mut self, row: &Batch, number: u64) -> Result<()> {
        let mut request = self
            .client
            .post(self.url.clone())
            .header("Idempotency-Key", format!("{}-{number}", self.id));
        if let Some(kind) = self.kind {
            request = request.header(CONTENT_TYPE, kind);
        }
        let mut answer =
            http::send(request.body(self.messages.encode(row)?.data), &self.url).await?;
        // A connection is used again only if a short answer is read to its end.
        for _ in 0..4 {
            drop(in_time(answer.chunk()).await);
        }
        Ok(())
    }
}
