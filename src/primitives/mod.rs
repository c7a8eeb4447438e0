//! Ids and times, parsed at the edge into types that cannot be wrong.

/// Describes, for the OpenAPI document, a type that is a string in JSON.
macro_rules! text_in_json {
    ($name:ident, $description:literal) => {
        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "description": $description })
            }
        }
    };
}

mod id;
mod time;

pub use id::{CurveName, EventId, IdError, MiniId, MiniPattern, PlayerId};
pub use time::{Day, Period, Time};
