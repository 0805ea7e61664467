//! Puts what a query's host reports into its log, as one sequence however often the host changes.

use super::account::Account;
use super::{AskedQuery, Run, Step};
use crate::lock;
use crate::node::Node;
use crate::queries::moving::{self, Errand};
use crate::queries::recovery::{self, Streak};
use anyhow::{Context, Result, bail};
use freshet_federation::frames::{Answer, Report};
use freshet_federation::queries::{Cut, Order};
use std::sync::Arc;
use tokio::sync::mpsc;

pub(in crate::queries) type Errands = mpsc::Receiver<Box<Errand>>;

pub(in crate::queries) struct Delivery {
    pub node: Arc<Node>,
    pub query: Arc<AskedQuery>,
    pub account: Account,
    /// `None` from the loss of one until another takes over. The whereabouts then say why.
    pub run: Option<Run>,
    /// Of the last hold that was ordered. An earlier one may still be answered.
    pub round: u32,
    /// Its latest losses.
    pub streak: Option<Box<Streak>>,
}

impl Delivery {
    /// Lasts as long as the query, or until the node stops. Its run stops when this is dropped.
    pub(super) async fn serve(mut self, mut errands: Errands) {
        let query = self.query.clone();
        // Boxed, so that a query which never moves and is never lost does not pay for that.
        let delivering = async {
            while self.query.is_running() {
                if self.run.is_none() {
                    Box::pin(recovery::recover(&mut self, &mut errands)).await;
                    continue;
                }
                tokio::select! {
                                    _ = self.step() => {}
                () = query.looked_at.notified() => self.show_table(),
                                    Some(errand) = errands.recv() => Box::pin(moving::run(&mut self, *errand)).await,
                                }
            }
        };
        tokio::select! {
            () = query.interrupted.notified() => {}
            () = delivering => {}
        }
        let Self { account, run, .. } = self;
        if query.is_running() {
            return account.suspend();
        }
        drop((run, errands));
        Box::pin(account.close()).await;
    }

    fn show_table(&self) {
        let rows = self.run.as_ref().and_then(|run| self.account.told(run));
        for looker in std::mem::take(&mut *lock(&self.query.lookers)) {
            drop(looker.send((rows.clone(), self.query.log.results())));
        }
    }

    /// To its run, if it has one.
    pub fn order(&self, order: &Order) {
        self.run.iter().for_each(|run| run.line.send(order));
    }

    /// Delivers one report, once the log has room. Gives the cut if the run has reached the one of
    /// this round, and an error if the run is over. Dropping the future loses nothing.
    pub async fn step(&mut self) -> Result<Option<Answer<Cut>>> {
        self.query.log.room().await;
        let (run, account) = (self.run.as_mut().context("it has no run")?, &mut self.account);
        let taken = match run.next().await {
            Ok(Step::Rows(frame, rows)) => account.rows(run, frame, rows),
            Ok(Step::Mark(mark)) => account.mark(run, mark),
            Ok(Step::Warning(frame)) => {
                account.warning(frame);
                Ok(())
            }
            Ok(Step::Late) => {
                account.late(run);
                Ok(())
            }
            Ok(Step::Reached(round, cut)) => return Ok((round == self.round).then_some(cut)),
            Ok(Step::Ended(ending)) => {
                if ending == Report::Finished {
                    account.draw_level(run);
                }
                self.query.end(ending);
                bail!("it has ended");
            }
            Ok(Step::Lost(why)) => {
                return self.lose(|host| format!("entity `{host}` lost it: {why}"));
            }
            Err(cause) => Err(cause),
        };
        match taken {
            Ok(()) => Ok(None),
            Err(cause) => {
                self.lose(|host| format!("lost entity `{host}`, which ran it: {cause:#}"))
            }
        }
    }

    fn lose<T>(&mut self, words: impl FnOnce(String) -> String) -> Result<T> {
        self.run.take().into_iter().for_each(|run| self.account.lose(run));
        let mut whereabouts = lock(&self.query.whereabouts);
        let why = words(self.node.name_of(whereabouts.entity));
        bail!("{}", whereabouts.lost.insert(why))
    }
}
