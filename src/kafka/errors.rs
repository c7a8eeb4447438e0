//! Which of Kafka's errors no retry can mend, by their codes.

use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use crate::ports::Fault;

const LACKS_PERMISSION: &str = "the Kafka user lacks a permission";

pub fn code(error: &KafkaError) -> Option<Code> {
    match error {
        KafkaError::Transaction(error) => Some(error.code()),
        other => other.rdkafka_error_code(),
    }
}

/// What a person must do about the error, or `None` if it may pass by itself.
pub fn remedy(error: &KafkaError) -> Option<&'static str> {
    match code(error)? {
        Code::InvalidTimestamp => Some("this machine's clock is far from the broker's, so set it right"),
        Code::MessageSizeTooLarge | Code::MessageBatchTooLarge => Some("raise the topic's max.message.bytes"),
        // When one record of a batch has a bad timestamp, the others fail with this.
        Code::InvalidRecord => Some("check this machine's clock, and that the topic is not compacted"),
        Code::TopicAuthorizationFailed
        | Code::GroupAuthorizationFailed
        | Code::ClusterAuthorizationFailed
        | Code::TransactionalIdAuthorizationFailed => Some(LACKS_PERMISSION),
        _ => None,
    }
}

/// For a check at start, which knows what to allow.
pub fn lacks_permission(what: &str) -> Fault {
    Fault::Fatal(format!("{LACKS_PERMISSION}: allow {what}"))
}
