//! Topic ids, leader epochs, and changing one setting. librdkafka has these, but its Rust wrapper does not, so
//! this file calls it directly. It is the only unsafe code in the crate, and goes once the wrapper has them.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int};
use std::time::Duration;

use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::types::RDKafkaAdminOp;
use rdkafka::{TopicPartitionList, bindings as c};

use super::client::Reader;
use crate::ports::TopicIds;
use crate::wire::journal::{TopicId, id_from_name};

/// An object of librdkafka's, with the function that frees it.
struct NativeBox<T>(*mut T, unsafe extern "C" fn(*mut T));

impl<T> NativeBox<T> {
    fn new(pointer: *mut T, free: unsafe extern "C" fn(*mut T)) -> KafkaResult<Self> {
        if pointer.is_null() {
            Err(KafkaError::MetadataFetch(RDKafkaErrorCode::OperationTimedOut))
        } else {
            Ok(Self(pointer, free))
        }
    }
}

impl<T> Drop for NativeBox<T> {
    fn drop(&mut self) {
        // SAFETY: the pointer is not null, came from the constructor that `free` belongs to, and is freed once.
        unsafe { self.1(self.0) }
    }
}

/// Asks one broker. The names must be distinct. A broker before Kafka 2.8 has no ids, and gets
/// [`id_from_name`].
pub fn topic_ids(reader: &Reader, broker: i32, topics: &[String], wait: Duration) -> KafkaResult<TopicIds> {
    let names: Vec<CString> = topics.iter().map(|name| CString::new(name.as_str())).collect::<Result<_, _>>()?;
    let mut pointers: Vec<*const c_char> = names.iter().map(|name| name.as_ptr()).collect();
    let client = reader.client().native_ptr();
    let millis = wait.as_millis() as c_int;
    let mut unused = [0; 128];
    let mut ids = TopicIds::new();
    // SAFETY: `reader` keeps the client alive throughout. librdkafka copies the names, the collection and
    // the options, and holds a reference of its own to the queue. All that is read from the result belongs
    // to `event`, is checked for null where the API allows one, and is copied before `event` is freed.
    unsafe {
        let wanted = c::rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), pointers.len());
        let wanted = NativeBox::new(wanted, c::rd_kafka_TopicCollection_destroy)?;
        let options = c::rd_kafka_AdminOptions_new(client, RDKafkaAdminOp::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS);
        let options = NativeBox::new(options, c::rd_kafka_AdminOptions_destroy)?;
        check(c::rd_kafka_AdminOptions_set_request_timeout(options.0, millis, unused.as_mut_ptr(), unused.len()))?;
        check(c::rd_kafka_AdminOptions_set_broker(options.0, broker, unused.as_mut_ptr(), unused.len()))?;
        let queue = NativeBox::new(c::rd_kafka_queue_new(client), c::rd_kafka_queue_destroy)?;

        c::rd_kafka_DescribeTopics(client, wanted.0, options.0, queue.0);
        let event = NativeBox::new(c::rd_kafka_queue_poll(queue.0, 2 * millis), c::rd_kafka_event_destroy)?;
        check(c::rd_kafka_event_error(event.0))?;
        let result = c::rd_kafka_event_DescribeTopics_result(event.0);
        let mut count = 0;
        if result.is_null() {
            return Err(KafkaError::MetadataFetch(RDKafkaErrorCode::BadMessage));
        }
        let descriptions = c::rd_kafka_DescribeTopics_result_topics(result, &mut count);
        for topic in (0..count).map(|index| *descriptions.add(index)) {
            // A null error has the code for none.
            match c::rd_kafka_error_code(c::rd_kafka_TopicDescription_error(topic)) {
                c::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART => continue,
                code => check(code)?,
            }
            let name = c::rd_kafka_TopicDescription_name(topic);
            let id = c::rd_kafka_TopicDescription_topic_id(topic);
            let high = c::rd_kafka_Uuid_most_significant_bits(id);
            let low = c::rd_kafka_Uuid_least_significant_bits(id);
            let id = TopicId::from_u64_pair(high.cast_unsigned(), low.cast_unsigned());
            let name = CStr::from_ptr(name).to_string_lossy();
            ids.insert(name.to_string(), if id.is_nil() { id_from_name(&name) } else { id });
        }
    }
    Ok(ids)
}

/// Leaves the topic's other settings alone. Returns the broker's reason if it refuses.
pub fn set_topic_setting(
    reader: &Reader,
    topic: &str,
    key: &str,
    value: &str,
    wait: Duration,
) -> KafkaResult<Option<String>> {
    let topic = CString::new(topic)?;
    let key = CString::new(key)?;
    let value = CString::new(value)?;
    let client = reader.client().native_ptr();
    let millis = wait.as_millis() as c_int;
    let mut unused = [0; 128];
    // SAFETY: as in `topic_ids`. librdkafka copies the resource and its texts.
    unsafe {
        let resource =
            c::rd_kafka_ConfigResource_new(c::rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC, topic.as_ptr());
        let resource = NativeBox::new(resource, c::rd_kafka_ConfigResource_destroy)?;
        let set = c::rd_kafka_AlterConfigOpType_t::RD_KAFKA_ALTER_CONFIG_OP_TYPE_SET;
        let error = c::rd_kafka_ConfigResource_add_incremental_config(resource.0, key.as_ptr(), set, value.as_ptr());
        if let Ok(error) = NativeBox::new(error, c::rd_kafka_error_destroy) {
            check(c::rd_kafka_error_code(error.0))?;
        }
        let options = c::rd_kafka_AdminOptions_new(client, RDKafkaAdminOp::RD_KAFKA_ADMIN_OP_INCREMENTALALTERCONFIGS);
        let options = NativeBox::new(options, c::rd_kafka_AdminOptions_destroy)?;
        check(c::rd_kafka_AdminOptions_set_request_timeout(options.0, millis, unused.as_mut_ptr(), unused.len()))?;
        let queue = NativeBox::new(c::rd_kafka_queue_new(client), c::rd_kafka_queue_destroy)?;

        c::rd_kafka_IncrementalAlterConfigs(client, [resource.0].as_mut_ptr(), 1, options.0, queue.0);
        let event = NativeBox::new(c::rd_kafka_queue_poll(queue.0, 2 * millis), c::rd_kafka_event_destroy)?;
        check(c::rd_kafka_event_error(event.0))?;
        let result = c::rd_kafka_event_IncrementalAlterConfigs_result(event.0);
        let mut count = 0;
        let results =
            (!result.is_null()).then(|| c::rd_kafka_IncrementalAlterConfigs_result_resources(result, &mut count));
        let Some(results) = results.filter(|_| count > 0) else {
            return Err(KafkaError::MetadataFetch(RDKafkaErrorCode::BadMessage));
        };
        let reason = c::rd_kafka_ConfigResource_error_string(*results);
        Ok((!reason.is_null()).then(|| CStr::from_ptr(reason).to_string_lossy().into_owned()))
    }
}

/// One for each element of the list, in its order. It is -1 where the broker gave none.
pub fn leader_epochs(list: &TopicPartitionList) -> Vec<i32> {
    // SAFETY: `list` owns `count` elements and is borrowed throughout, and the call only reads one of them.
    let epoch = |index| unsafe { c::rd_kafka_topic_partition_get_leader_epoch((*list.ptr()).elems.add(index)) };
    (0..list.count()).map(epoch).collect()
}

fn check(code: c::rd_kafka_resp_err_t) -> KafkaResult<()> {
    match code.into() {
        RDKafkaErrorCode::NoError => Ok(()),
        error => Err(KafkaError::MetadataFetch(error)),
    }
}
