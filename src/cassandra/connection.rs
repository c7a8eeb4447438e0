//! The session, and the ways in which it is used: a page, all pages, a read without pages, and writes.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Instant;

use scylla::client::session::Session;
use scylla::deserialize::row::DeserializeRow;
use scylla::errors::{DbError, ExecutionError, PrepareError, RequestAttemptError};
use scylla::response::query_result::QueryRowsResult;
use scylla::response::{PagingState, PagingStateResponse};
use scylla::serialize::row::SerializeRow;
use scylla::statement::batch::{Batch, BatchType};
use scylla::statement::prepared::PreparedStatement;

use super::{errors, session};
use crate::ports::{Cursor, Fault, Result, Server};
use crate::primitives::IdError;
use crate::store::requests;
use crate::{config, telemetry};

const PAGE_ROWS: i32 = 2000;
/// A request holds about this many awards or minis, which keeps it far below the limit on a mutation.
const WEIGHT_PER_REQUEST: usize = 2000;

#[derive(Clone)]
pub struct Connection {
    pub(super) session: Arc<Session>,
    pub(super) keyspace: String,
    /// Where every read and write goes.
    pub datacenter: String,
    /// The datacenters in which the configuration asks for replicas.
    pub(super) replicate_to: Vec<String>,
    nodes: String,
}

/// One statement of a write.
pub struct Step<'a> {
    pub statement: &'a PreparedStatement,
    pub values: Box<dyn SerializeRow + Send + Sync + 'a>,
    /// About how many awards or minis it writes.
    pub weight: usize,
}

impl<'a> Step<'a> {
    /// For a row that is small, and alone in its partition or nearly so.
    pub fn new(statement: &'a PreparedStatement, values: impl SerializeRow + Send + Sync + 'a) -> Self {
        // Fifty to a request, which stays under Cassandra's limit on a batch over several partitions.
        Self { statement, values: Box::new(values), weight: WEIGHT_PER_REQUEST / 50 }
    }
}

impl Connection {
    pub async fn open(config: &config::CassandraSection, keyspace: &str) -> Result<Self> {
        let (session, datacenter) = session::open(config, keyspace).await?;
        let replicate_to = config.replicate_to.clone();
        let nodes = config.nodes.join(", ");
        Ok(Self { session: Arc::new(session), keyspace: keyspace.to_owned(), datacenter, replicate_to, nodes })
    }

    pub(super) fn fault(&self, error: impl Display) -> Fault {
        Fault::Unavailable(Server::Cassandra, format!("Cassandra at {}: {error}", self.nodes))
    }

    pub(super) fn failed(&self, error: ExecutionError) -> Fault {
        errors::classify(&error, self.fault(&error).to_string())
    }

    /// The name is checked by the configuration, and quoted because it may be a reserved word.
    pub(super) fn cql(&self, template: &str) -> String {
        template.replace("{keyspace}", &format!("\"{}\"", self.keyspace))
    }

    /// Every statement here is safe to repeat, so the driver may take it to another node.
    pub(super) async fn prepare(&self, name: &str, template: &str) -> Result<PreparedStatement> {
        let mut statement = Box::pin(self.session.prepare(self.cql(template))).await.map_err(|error| match &error {
            PrepareError::AllAttemptsFailed {
                first_attempt: RequestAttemptError::DbError(DbError::Invalid, message),
            } => Fault::Fatal(format!("the statement \"{name}\" does not fit the schema ({message}): run init")),
            _ => self.fault(error),
        })?;
        statement.set_is_idempotent(true);
        statement.set_page_size(PAGE_ROWS);
        Ok(statement)
    }

    pub(super) async fn page(
        &self,
        operation: &'static str,
        statement: &PreparedStatement,
        values: impl SerializeRow + Send,
        from: Option<&Cursor>,
    ) -> Result<(QueryRowsResult, Option<Cursor>)> {
        let from = from.map_or(PagingState::start(), |cursor| PagingState::new_from_raw_bytes(&cursor[..]));
        let started = Instant::now();
        let result = Box::pin(self.session.execute_single_page(statement, values, from)).await;
        telemetry::request("cassandra", operation, started.elapsed());
        let (result, more) = result.map_err(|error| self.failed(error))?;
        let next = match more {
            PagingStateResponse::HasMorePages { state } => state.as_bytes_slice().map(|bytes| bytes.to_vec()),
            PagingStateResponse::NoMorePages => None,
        };
        Ok((result.into_rows_result().map_err(|error| self.fault(error))?, next))
    }

    /// Every page of a result whose size has a bound.
    pub(super) async fn pages(
        &self,
        operation: &'static str,
        statement: &PreparedStatement,
        values: impl SerializeRow + Send + Sync,
    ) -> Result<Vec<QueryRowsResult>> {
        let mut pages = Vec::new();
        let mut from = None;
        loop {
            let (page, next) = self.page(operation, statement, &values, from.as_ref()).await?;
            pages.push(page);
            from = next;
            if from.is_none() {
                return Ok(pages);
            }
        }
    }

    /// For a read of several partitions whose rows have a bound. With pages, Cassandra would read one partition after
    /// another.
    pub(super) async fn unpaged(
        &self,
        operation: &'static str,
        statement: &PreparedStatement,
        values: impl SerializeRow + Send,
    ) -> Result<QueryRowsResult> {
        let started = Instant::now();
        let result = Box::pin(self.session.execute_unpaged(statement, values)).await;
        telemetry::request("cassandra", operation, started.elapsed());
        result.map_err(|error| self.failed(error))?.into_rows_result().map_err(|error| self.fault(error))
    }

    /// Sends the steps in order, in unlogged batches.
    pub(super) async fn write_all(&self, operation: &'static str, steps: &[Step<'_>]) -> Result<()> {
        let batches: Vec<_> = requests::cut(steps, WEIGHT_PER_REQUEST, |step| step.weight).collect();
        for steps in batches {
            let mut batch = Batch::new_with_statements(
                BatchType::Unlogged,
                steps.iter().map(|step| step.statement.clone().into()).collect(),
            );
            batch.set_is_idempotent(true);
            let values: Vec<_> = steps.iter().map(|step| &step.values).collect();
            let started = Instant::now();
            let result = Box::pin(self.session.batch(&batch, values)).await;
            telemetry::request("cassandra", operation, started.elapsed());
            result.map_err(|error| self.failed(error))?;
        }
        Ok(())
    }

    pub(super) async fn write(
        &self,
        operation: &'static str,
        statement: &PreparedStatement,
        values: impl SerializeRow + Send + Sync,
    ) -> Result<()> {
        self.write_all(operation, &[Step::new(statement, values)]).await
    }
}

/// Converts every row of these pages.
pub fn convert<'a, R: DeserializeRow<'a, 'a>, T>(
    pages: &'a [QueryRowsResult],
    each: impl Fn(R) -> Result<T>,
) -> Result<Vec<T>> {
    let mut converted = Vec::new();
    for page in pages {
        for row in page.rows::<R>().map_err(damaged)? {
            converted.push(each(row.map_err(damaged)?)?);
        }
    }
    Ok(converted)
}

pub fn id<T: FromStr<Err = IdError>>(text: &str) -> Result<T> {
    text.parse().map_err(|error| damaged(format_args!("an id {error}")))
}

pub fn damaged(cause: impl Display) -> Fault {
    Fault::Invalid(format!("Cassandra holds a row that xpledger did not write: {cause}"))
}
