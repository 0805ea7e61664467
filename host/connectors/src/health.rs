//! How a source or sink is doing, for `status` and `explain`.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// No query reads it.
    Idle,
    #[default]
    Connecting,
    Running,
    /// It has failed, and will try again.
    Retrying,
    /// It has failed in a way that trying again would not mend.
    Stopped,
    Finished,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Health {
    pub state: State,
    /// Why it is retrying or has stopped.
    pub error: Option<String>,
    /// The latest, even if it has recovered since, and its time in microseconds since 1970.
    pub last_error: Option<String>,
    pub last_error_at: Option<i64>,
    /// These three count from when it was last started.
    pub failures: u64,
    pub rows: u64,
    /// Messages that gave no row, and values that became NULL.
    pub bad_messages: u64,
    /// The latest of those, with its place and cause.
    pub last_bad_message: Option<String>,
    /// Messages that wait at the broker, or results that wait for a sink.
    pub backlog: Option<u64>,
    /// The partition that keeps the watermark back, though it has nothing more to give.
    pub held_back_by: Option<String>,
}

impl std::fmt::Display for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
