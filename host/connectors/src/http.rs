//! What the connectors that speak HTTP share.

use crate::declaration::Value;
use crate::settings::{Settings, address};
use crate::tls;
use crate::worker::{PATIENCE, in_time};
use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Response, redirect};
use url::Url;

pub const SCHEMES: &[&str] = &["http", "https"];
pub const OPTIONS: &[(&str, Value)] = &[("headers.", Value::Text), ("token", Value::Credential)];

pub fn headers(settings: &Settings, url: &Url) -> Result<HeaderMap> {
    let basic = settings
        .login(url)
        .map(|(user, password)| BASE64_STANDARD.encode(format!("{user}:{password}")));
    let bearer = settings.get("token").map(|token| format!("Bearer {token}"));
    let authorization = bearer.or(basic.map(|login| format!("Basic {login}")));
    let header = |(name, value): (&str, &str)| {
        let both = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        both.with_context(|| {
            format!(
                "the header `{name}` has a character that HTTP does not allow\n  fix: remove it"
            )
        })
    };
    let own = authorization.as_deref().map(|value| (AUTHORIZATION.as_str(), value));
    own.into_iter().chain(settings.under("headers.")).map(header).collect()
}

/// A client with the table's headers, and the table's URL.
pub fn client(settings: &Settings) -> Result<(Client, Url)> {
    let url = settings.url("url", SCHEMES)?;
    tls::refuse_unused(settings, url.scheme(), "https")?;
    // A redirect would take the credentials to an address that the table does not name.
    let client = Client::builder().redirect(redirect::Policy::none()).connect_timeout(PATIENCE);
    let client = client.user_agent("freshet").default_headers(headers(settings, &url)?);
    Ok((client.tls_backend_preconfigured(tls::config(settings)?).build()?, url))
}

/// Sends a request. An answer that is not a success is an error, with the start of its body.
pub async fn send(request: reqwest::RequestBuilder, url: &Url) -> Result<Response> {
    let server = address(url);
    let sent = in_time(async { request.send().await.map_err(reqwest::Error::without_url) });
    let mut response = sent.await.with_context(|| format!("cannot reach {server}"))?;
    if response.status().is_success() {
        return Ok(response);
    }
    let body = in_time(response.chunk()).await.ok().flatten().unwrap_or_default();
    let words =
        String::from_utf8_lossy(&body).split_whitespace().take(50).collect::<Vec<_>>().join(" ");
    Err(anyhow!(
        "{server} answered {}{}{words:.300}",
        response.status(),
        if words.is_empty() { "" } else { ": " }
    ))
}
