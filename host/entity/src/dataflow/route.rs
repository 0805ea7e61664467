//! Shares a task's output among the lanes that read it.

use super::Stop;
use super::channel::Sender;
use super::message::Message;
use freshet_model::bins::{BINS, bins_of};
use freshet_model::results::Progress;
use freshet_model::{Batch, END_OF_TIME};

#[derive(Clone)]
pub enum Sharing {
    /// The lane whose turn it is gets the rows, and the mark that ends its turn.
    InTurn(usize),
    /// By the bins of these columns. Marks go to all.
    ByKey(Vec<usize>),
}

/// One producer's channels to the lanes of one consumer.
pub struct Route {
    pub columns: Option<Vec<usize>>,
    pub sharing: Sharing,
    pub senders: Vec<Sender<Message>>,
}

impl Route {
    async fn send_rows(&self, mut batch: Batch) -> Result<(), Stop> {
        if let Some(columns) = &self.columns {
            batch = batch.project(columns);
        }
        let key = match &self.sharing {
            Sharing::ByKey(key) => key,
            Sharing::InTurn(turn) => return self.senders[*turn].send(Message::Rows(batch)).await,
        };
        let lanes = self.senders.len();
        let mut shares = vec![Vec::with_capacity(batch.rows * 3 / 2 / lanes); lanes];
        for (row, bin) in (0..).zip(bins_of(&batch.columns_at(key), batch.rows)) {
            shares[usize::from(bin) * lanes / BINS].push(row);
        }
        for (sender, rows) in self.senders.iter().zip(&shares).filter(|(_, rows)| !rows.is_empty())
        {
            let share = if rows.len() == batch.rows { batch.clone() } else { batch.take(rows) };
            sender.send(Message::Rows(share)).await?;
        }
        Ok(())
    }

    async fn send_mark(&mut self, progress: &Progress, born: Option<i64>) -> Result<(), Stop> {
        let mut lanes = 0..self.senders.len();
        if let Sharing::InTurn(turn) = &mut self.sharing
            && progress.watermark != END_OF_TIME
        {
            lanes = *turn..*turn + 1;
            *turn = lanes.end % self.senders.len();
        }
        for sender in &self.senders[lanes] {
            sender.send(Message::Mark { progress: progress.clone(), born }).await?;
        }
        Ok(())
    }
}

/// All that one task sends on.
#[derive(Default)]
pub struct Outputs(pub Vec<Route>);

impl Outputs {
    pub async fn send_rows(&self, batch: Batch) -> Result<(), Stop> {
        for route in &self.0 {
            route.send_rows(batch.clone()).await?;
        }
        Ok(())
    }

    pub async fn send_mark(&mut self, progress: &Progress, born: Option<i64>) -> Result<(), Stop> {
        for route in &mut self.0 {
            route.send_mark(progress, born).await?;
        }
        Ok(())
    }

    /// Every channel leads to the outlet, so notes take just one.
    pub async fn send_notes(
        &self,
        late: Vec<(u64, i64)>,
        warnings: Vec<String>,
    ) -> Result<(), Stop> {
        let route = self.0.first().filter(|_| !(late.is_empty() && warnings.is_empty()));
        let Some(route) = route else { return Ok(()) };
        let lane = if let Sharing::InTurn(turn) = route.sharing { turn } else { 0 };
        route.senders[lane].send(Message::Notes { late, warnings }).await
    }

    /// Sends a marker or a barrier down every channel.
    pub async fn send_to_all(&self, message: Message) -> Result<(), Stop> {
        for sender in self.0.iter().flat_map(|route| &route.senders) {
            sender.send(message.clone()).await?;
        }
        Ok(())
    }

    /// Passes on why the task ended, if it failed.
    pub async fn close(&self, ending: Result<(), Stop>) {
        let Err(Stop::Failed(reason)) = ending else { return };
        let senders = self.0.iter().flat_map(|route| &route.senders);
        // All at once, since a reader that is not yet at this task's turn may be waiting for another.
        let sends = senders.map(|sender| sender.send(Message::Failed(reason.clone())));
        futures::future::join_all(sends).await;
    }
}
