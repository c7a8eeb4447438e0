//! How the OpenAPI document describes ids, times and the ledger's types, which know nothing of it themselves.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::ledger::{Factor, Kind};
use crate::primitives::{CurveName, EventId, MiniId, MiniPattern, PlayerId, Time};

/// Describes types that are strings in JSON.
macro_rules! text_in_json {
    ($($name:ident),+: $description:literal) => {$(
        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": "string", "description": $description })
            }
        }
    )+};
}

text_in_json!(PlayerId, MiniId, CurveName, EventId: "Not blank, and at most 256 bytes.");
text_in_json!(MiniPattern: "An id, or a prefix and a *.");
text_in_json!(Factor: "A decimal from 0 to 1000, such as 0.1 or 2.");

impl JsonSchema for Time {
    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn inline_schema() -> bool {
        true
    }

    /// A request may give a date alone, and an answer never does.
    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        if generator.contract().is_serialize() {
            json_schema!({ "type": "string", "format": "date-time" })
        } else {
            json_schema!({ "type": "string", "examples": ["2026-03-02T14:00:00Z", "2026-03-02"] })
        }
    }
}

impl JsonSchema for Kind {
    fn schema_name() -> Cow<'static, str> {
        "Kind".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "enum": [Self::Match, Self::Grant] })
    }
}
