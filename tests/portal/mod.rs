//! A node as other programs see it: HTTP, the PostgreSQL protocol, metrics and the prompt.

mod diagnosis;
mod http;
mod monitoring;
mod postgres;
mod prompt;

use crate::nodes::Member;
use crate::support::PATIENCE;
use serde_json::Value;
use std::io::Read;

impl Member {
    fn token(&self) -> String {
        self.run(&["token"]).success().trim().to_owned()
    }

    /// Sends a request such as `GET /healthz`, with the node's token unless another is given.
    fn open_request(
        &self,
        line: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> (u16, impl Read + use<>) {
        let (method, path) = line.split_once(' ').unwrap();
        let url = std::fs::read_to_string(self.folder().join("http.url")).unwrap();
        let mut request =
            ureq::http::Request::builder().method(method).uri(format!("{}{path}", url.trim()));
        if headers.iter().all(|(name, _)| *name != "Authorization") {
            request = request.header("Authorization", format!("Bearer {}", self.token()));
        }
        let request =
            headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .timeout_global(Some(PATIENCE));
        let answer =
            config.proxy(None).build().new_agent().run(request.body(body).unwrap()).unwrap();
        (answer.status().as_u16(), answer.into_body().into_reader())
    }

    /// The same, read to its end.
    pub fn request(&self, line: &str, headers: &[(&str, &str)], body: &str) -> (u16, String) {
        let (status, answer) = self.open_request(line, headers, body);
        (status, std::io::read_to_string(answer).unwrap())
    }

    #[track_caller]
    fn call(&self, line: &str, body: &str) -> Value {
        let kind = if body.starts_with("{\"") { "application/json" } else { "text/plain" };
        let (status, answer) = self.request(line, &[("Content-Type", kind)], body);
        assert_eq!(status, 200, "{answer}");
        serde_json::from_str(&answer).unwrap()
    }
}
