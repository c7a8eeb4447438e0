//! Which of Cassandra's errors pass by themselves, and which never will.

use scylla::errors::{DbError, ExecutionError, PrepareError, RequestAttemptError};

use crate::pipeline::ports::{Fault, Server};

/// `said` is the message for people.
pub fn sort(error: &ExecutionError, said: String) -> Fault {
    let attempt = match error {
        ExecutionError::LastAttemptError(attempt) => attempt,
        ExecutionError::PrepareError(PrepareError::AllAttemptsFailed { first_attempt }) => first_attempt,
        // A value that the protocol cannot carry.
        ExecutionError::BadQuery(_) => return Fault::Invalid(said),
        _ => return Fault::Unavailable(Server::Cassandra, said),
    };
    match attempt {
        RequestAttemptError::DbError(error, message) => sort_reply(error, message, said),
        RequestAttemptError::SerializationError(_) | RequestAttemptError::CqlRequestSerialization(_) => {
            Fault::Invalid(said)
        }
        _ => Fault::Unavailable(Server::Cassandra, said),
    }
}

fn sort_reply(error: &DbError, message: &str, said: String) -> Fault {
    match error {
        // A dropped keyspace is no fault of the data, and `init` brings it back.
        DbError::Invalid if ["does not exist", "unconfigured table"].iter().any(|words| message.contains(words)) => {
            Fault::Unavailable(Server::Cassandra, said)
        }
        DbError::Invalid | DbError::FunctionFailure { .. } => Fault::Invalid(said),
        DbError::Unauthorized | DbError::AuthenticationError | DbError::SyntaxError | DbError::ConfigError => {
            Fault::Refused(said)
        }
        // Timeouts, overload, missing replicas, and failures on one that may be gone at the next try.
        _ => Fault::Unavailable(Server::Cassandra, said),
    }
}
