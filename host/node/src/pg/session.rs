//! One client's messages, in the simple protocol and the extended.

use super::rows::{Piece, Rows};
use super::statement::{Planner, Prepared, split};
use super::{Socket, parameters, receive};
use crate::Home;
use anyhow::{Context, Error, Result, bail, ensure};
use freshet_sql::SqlError;
use futures::SinkExt;
use pgwire::api::ConnectionHandle;
use pgwire::error::ErrorInfo;
use pgwire::messages::copy::{CopyData, CopyDone, CopyOutResponse};
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, CloseComplete, ParseComplete, PortalSuspended,
};
use pgwire::messages::response::{
    CommandComplete, EmptyQueryResponse, ReadyForQuery, TransactionStatus,
};
use pgwire::messages::{PgWireBackendMessage as Out, PgWireFrontendMessage as In};
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use tokio::task::block_in_place;

/// Of statements, and of portals.
const MAX_NAMED: usize = 1024;
/// Messages that are read ahead while rows are sent, to notice a client that has gone.
const MAX_QUEUED: usize = 16;

#[derive(Debug, thiserror::Error)]
#[error("the statement was cancelled")]
struct Cancelled;

#[derive(Debug, thiserror::Error)]
#[error("the client has gone")]
struct Gone;

struct Statement {
    sql: String,
    types: Vec<u32>,
}

struct Portal {
    prepared: Prepared,
    /// Whether each column is binary: none, one for all, or one for each.
    formats: Vec<i16>,
}

pub(super) struct Session {
    planner: Planner,
    canceller: Arc<ConnectionHandle>,
    statements: HashMap<String, Statement>,
    portals: HashMap<String, Portal>,
    queued: VecDeque<In>,
    /// Only to be reported, since every statement takes effect at once.
    transaction: TransactionStatus,
}

impl Session {
    pub fn new(home: &Home, canceller: Arc<ConnectionHandle>) -> Result<Self> {
        let (planner, (statements, portals, queued)) =
            (block_in_place(|| Planner::new(home))?, Default::default());
        Ok(Self {
            planner,
            canceller,
            statements,
            portals,
            queued,
            transaction: TransactionStatus::Idle,
        })
    }

    /// It ends at the first statement after `is_allowed` has stopped being so.
    pub async fn serve(mut self, mut socket: Socket, is_allowed: impl Fn() -> bool) -> Result<()> {
        let (socket, mut is_skipping) = (&mut socket, false);
        loop {
            let message = match self.queued.pop_front() {
                Some(message) => message,
                None => receive(socket).await?,
            };
            if matches!(message, In::Query(_) | In::Bind(_)) && !is_allowed() {
                return super::refuse(
                    socket,
                    "28P01",
                    "the token has been replaced; connect with what `freshet token` prints",
                )
                .await;
            }
            let is_last = matches!(message, In::Query(_) | In::Sync(_));
            let outcome = match message {
                In::Terminate(_) => return Ok(()),
                In::Query(query) => self.run_all(socket, &query.query).await,
                In::Sync(_) => Ok(()),
                _ if is_skipping => Ok(()),
                extended => self.extended(socket, extended).await,
            };
            if let Err(why) = outcome {
                ensure!(!why.is::<Gone>(), Gone);
                socket.send(Out::ErrorResponse(report("ERROR", &why).into())).await?;
                is_skipping = true;
            }
            if is_last {
                if self.transaction == TransactionStatus::Idle {
                    self.portals.clear();
                }
                socket.send(Out::ReadyForQuery(ReadyForQuery::new(self.transaction))).await?;
                is_skipping = false;
            }
        }
    }

    async fn run_all(&mut self, socket: &mut Socket, text: &str) -> Result<()> {
        let statements = split(text);
        for sql in if statements.is_empty() { vec![""] } else { statements } {
            let mut portal = Portal {
                prepared: block_in_place(|| self.planner.prepare(sql))?,
                formats: Vec::new(),
            };
            if let Some(description) = portal.description() {
                socket.feed(description).await?;
            }
            self.execute(socket, &mut portal, 0).await?;
        }
        Ok(())
    }

    async fn extended(&mut self, socket: &mut Socket, message: In) -> Result<()> {
        let answer = match message {
            In::Parse(parse) => {
                let (sql, mut types) = (parse.query, parse.type_oids);
                ensure!(
                    split(&sql).len() <= 1,
                    "a prepared statement is one statement\n  fix: send them one by one"
                );
                ensure!(
                    self.statements.len() < MAX_NAMED || parse.name.is_none(),
                    "a session has at most {MAX_NAMED} prepared statements\n  fix: close some"
                );
                types.resize(types.len().max(parameters::count(&sql)?), 0);
                self.statements.insert(parse.name.unwrap_or_default(), Statement { sql, types });
                Out::ParseComplete(ParseComplete::new())
            }
            In::Bind(bind) => self.bind(bind).map(|()| Out::BindComplete(BindComplete::new()))?,
            In::Describe(describe) if describe.target_type == b'S' => {
                let Statement { sql, types } = self.statement(describe.name)?;
                let (sql, types) = (
                    parameters::stand_ins(sql, types)?,
                    types.iter().map(|&it| parameters::described(it)).collect(),
                );
                let portal = Portal {
                    prepared: block_in_place(|| self.planner.prepare(&sql))?,
                    formats: Vec::new(),
                };
                socket.feed(Out::ParameterDescription(ParameterDescription::new(types))).await?;
                portal.description().unwrap_or(Out::NoData(NoData::new()))
            }
            In::Describe(describe) => {
                let portal = self
                    .portals
                    .get(&describe.name.unwrap_or_default())
                    .context("there is no such portal")?;
                portal.description().unwrap_or(Out::NoData(NoData::new()))
            }
            In::Execute(execute) => {
                let name = execute.name.unwrap_or_default();
                let mut portal = self.portals.remove(&name).context("there is no such portal")?;
                if self.execute(socket, &mut portal, execute.max_rows.max(0) as u64).await? {
                    return Ok(());
                }
                self.portals.insert(name, portal);
                Out::PortalSuspended(PortalSuspended::new())
            }
            In::Close(close) => {
                let name = close.name.unwrap_or_default();
                if close.target_type == b'S' {
                    drop(self.statements.remove(&name))
                } else {
                    drop(self.portals.remove(&name))
                }
                Out::CloseComplete(CloseComplete::new())
            }
            In::Flush(_) => return Ok(socket.flush().await?),
            _ => bail!("this message of the protocol is not supported"),
        };
        Ok(socket.feed(answer).await?)
    }

    fn statement(&self, name: Option<String>) -> Result<&Statement> {
        self.statements
            .get(&name.unwrap_or_default())
            .context("there is no such prepared statement")
    }

    fn bind(&mut self, bind: Bind) -> Result<()> {
        ensure!(
            self.portals.len() < MAX_NAMED,
            "a session has at most {MAX_NAMED} portals\n  fix: close some"
        );
        let Statement { sql, types } = self.statement(bind.statement_name)?;
        let sql = parameters::bind(sql, types, &bind.parameters, &bind.parameter_format_codes)?;
        let portal = Portal {
            prepared: block_in_place(|| self.planner.prepare(&sql))?,
            formats: bind.result_column_format_codes,
        };
        self.portals.insert(bind.portal_name.unwrap_or_default(), portal);
        Ok(())
    }

    /// Sends at most so many rows, or with 0 all. Says whether the statement is complete.
    async fn execute(
        &mut self,
        socket: &mut Socket,
        portal: &mut Portal,
        most: u64,
    ) -> Result<bool> {
        let tag = match &mut portal.prepared {
            Prepared::Empty => {
                return Ok(socket
                    .feed(Out::EmptyQueryResponse(EmptyQueryResponse::new()))
                    .await
                    .map(|()| true)?);
            }
            Prepared::Nothing(tag) => {
                match *tag {
                    "BEGIN" => self.transaction = TransactionStatus::Transaction,
                    "COMMIT" | "ROLLBACK" => self.transaction = TransactionStatus::Idle,
                    _ => {}
                }
                (*tag).to_owned()
            }
            Prepared::Deallocate(name) => {
                self.statements
                    .retain(|it, _| it.is_empty() || name.as_ref().is_some_and(|name| name != it));
                "DEALLOCATE".to_owned()
            }
            Prepared::Change(sql) => {
                let (tag, notice) = block_in_place(|| self.planner.change(sql))?;
                if let Some(notice) = notice {
                    socket
                        .feed(Out::NoticeResponse(report("NOTICE", &Error::msg(notice)).into()))
                        .await?;
                }
                tag
            }
            Prepared::Rows(rows) if rows.copy.is_some() => {
                let columns = rows.columns.len();
                socket
                    .feed(Out::CopyOutResponse(CopyOutResponse::new(
                        0,
                        columns as i16,
                        vec![0; columns],
                    )))
                    .await?;
                if let Some(header) = rows.copy_header() {
                    socket.feed(Out::CopyData(CopyData::new(header.into()))).await?;
                }
                let count = self.send_rows(socket, rows, &[], 0).await?.unwrap_or_default();
                socket.feed(Out::CopyDone(CopyDone::new())).await?;
                format!("COPY {count}")
            }
            Prepared::Rows(rows) => {
                match self.send_rows(socket, rows, &portal.formats, most).await? {
                    Some(count) => format!("SELECT {count}"),
                    None => return Ok(false),
                }
            }
        };
        Ok(socket.feed(Out::CommandComplete(CommandComplete::new(tag))).await.map(|()| true)?)
    }

    /// Gives their number, unless it stopped at the limit.
    async fn send_rows(
        &mut self,
        socket: &mut Socket,
        rows: &mut Rows,
        formats: &[i16],
        most: u64,
    ) -> Result<Option<u64>> {
        let (mut cancelled, mut count) = (self.canceller.start_query().await, 0);
        loop {
            let room = if most == 0 { u64::MAX } else { most - count };
            let piece = tokio::select! {
                biased;
                _ = &mut cancelled => bail!(Cancelled),
                message = receive(socket), if self.queued.len() < MAX_QUEUED => {
                    self.queued.push_back(message.ok().filter(|it| !matches!(it, In::Terminate(_))).ok_or(Gone)?);
                    continue;
                }
                piece = rows.next(room) => piece?,
            };
            match piece {
                None => return Ok(Some(count)),
                Some(Piece::Notice(text)) => {
                    socket
                        .feed(Out::NoticeResponse(report("WARNING", &Error::msg(text)).into()))
                        .await?
                }
                Some(Piece::Rows(batch)) => {
                    count += batch.rows as u64;
                    for message in block_in_place(|| rows.messages(&batch, formats)) {
                        socket.feed(message).await?;
                    }
                }
            }
            socket.flush().await?;
            if most > 0 && count == most {
                return Ok(None);
            }
        }
    }
}

impl Portal {
    fn description(&self) -> Option<Out> {
        match &self.prepared {
            Prepared::Rows(rows) if rows.copy.is_none() => Some(rows.description(&self.formats)),
            _ => None,
        }
    }
}

/// An error's fix becomes its hint.
fn report(severity: &str, why: &Error) -> ErrorInfo {
    let (code, text) = match why.downcast_ref::<SqlError>() {
        Some(error) => ("42000", error.to_string()),
        None if why.is::<Cancelled>() => ("57014", why.to_string()),
        None if severity == "ERROR" => ("XX000", format!("{why:#}")),
        None => ("01000", why.to_string()),
    };
    // A zero byte would end the message early.
    let text = text.replace('\0', " ");
    let (message, rest) = text
        .split_once("\n  fix: ")
        .map_or((&*text, None), |(message, rest)| (message, Some(rest)));
    let mut info = ErrorInfo::new(severity.into(), code.into(), message.into());
    info.hint = rest.map(str::to_owned);
    info
}
