//! The OpenAPI document, made from the endpoints and from the types that they take and give.

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::endpoint::{Access, Describe, Endpoint, Reply};

const ABOUT: &str = "Later versions may add fields. The player and curve routes need no token only with http.open, or \
    on loopback with no token and no user configured. The routes that need a role exist only if a user is configured. \
    One that takes a POST answers when its work is done. With `Accept: application/x-ndjson` it answers 200 at once, \
    with lines of {\"doing\", \"share\"} and a last line of {\"status\", \"body\"}.";

const SECTIONS: [(&str, &str); 5] = [
    ("game", "All that a game server needs. It takes http.token, which opens nothing else."),
    ("support", "Grants, dead letters, level-ups and privacy, for a user who has a role."),
    ("curves", "Changing the curves, and their past versions."),
    ("operations", "Status, probes and metrics."),
    ("console", "A browser's session."),
];

/// Each route's section and name, which become a class and a method in a generated client.
const OPERATIONS: &[(&str, &str, &str)] = &[
    ("GET /v1/players", "game", "getPlayers"),
    ("POST /v1/players", "game", "findPlayers"),
    ("GET /v1/players/{id}", "game", "getPlayer"),
    ("GET /v1/players/{id}/history", "game", "getHistory"),
    ("GET /v1/players/{id}/matches/{match_id}", "game", "getMatch"),
    ("GET /v1/curve", "game", "getDefaultCurve"),
    ("GET /v1/curves", "game", "getCurves"),
    ("GET /v1/activity", "support", "listActivity"),
    ("GET /v1/level-ups", "support", "listLevelUps"),
    ("GET /v1/players/{id}/timeline", "support", "getTimeline"),
    ("GET /v1/players/{id}/export", "support", "exportPlayer"),
    ("GET /v1/player-export", "support", "exportPlayerByParameter"),
    ("GET /v1/grants", "support", "listGrants"),
    ("GET /v1/grants/{id}", "support", "getGrant"),
    ("GET /v1/dead-letters", "support", "listDeadLetters"),
    ("POST /v1/grants", "support", "sendGrant"),
    ("POST /v1/grant-sheets", "support", "sendGrantSheet"),
    ("POST /v1/undos", "support", "undoGrant"),
    ("POST /v1/adjustments", "support", "adjustMatches"),
    ("POST /v1/dead-letters/retry", "support", "retryDeadLetters"),
    ("POST /v1/dead-letters/dismiss", "support", "dismissDeadLetters"),
    ("POST /v1/level-ups/pause", "support", "pauseLevelUps"),
    ("POST /v1/level-ups/resume", "support", "resumeLevelUps"),
    ("POST /v1/level-ups/revoke", "support", "revokeLevels"),
    ("POST /v1/erasures", "support", "erasePlayers"),
    ("POST /v1/erasures/check", "support", "checkErasure"),
    ("GET /v1/curves/versions", "curves", "listVersions"),
    ("GET /v1/curves/versions/{id}", "curves", "getVersion"),
    ("POST /v1/curves", "curves", "changeCurves"),
    ("POST /v1/curve-sheets", "curves", "readCurveSheet"),
    ("POST /v1/curves/rollback", "curves", "rollBackCurves"),
    ("POST /v1/curves/cancel", "curves", "cancelScheduledChange"),
    ("GET /v1/status", "operations", "getStatus"),
    ("GET /v1/traffic", "operations", "getTraffic"),
    ("GET /healthz", "operations", "checkLiveness"),
    ("GET /readyz", "operations", "checkReadiness"),
    ("GET /metrics", "operations", "getMetrics"),
    ("GET /openapi.json", "operations", "getOpenApi"),
    ("POST /v1/session", "console", "signIn"),
    ("DELETE /v1/session", "console", "signOut"),
];

pub fn document<'a>(endpoints: impl Iterator<Item = &'a Endpoint>) -> String {
    let settings = SchemaSettings::draft2020_12();
    let mut inputs = settings.clone().with(|settings| settings.inline_subschemas = true).into_generator();
    let outputs = settings.for_serialize().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut outputs = outputs.into_generator();
    let mut paths = json!({});
    for endpoint in endpoints {
        paths[endpoint.path][endpoint.method.as_str().to_lowercase()] = operation(endpoint, &mut inputs, &mut outputs);
    }
    let schemas = outputs.take_definitions(false).into_iter();
    let schemas: Map<String, Value> =
        schemas.filter_map(|(name, schema)| Some((name, tidy(schema.try_into().ok()?)))).collect();
    let bearer =
        json!({ "type": "http", "scheme": "bearer", "description": "http.token, or the token of an http.user." });
    let document = json!({
        "openapi": "3.1.0",
        "info": { "title": "xpledger", "version": "1", "description": ABOUT },
        "tags": SECTIONS.map(|(name, about)| json!({ "name": name, "description": about })),
        "paths": paths,
        "components": { "securitySchemes": { "bearer": bearer }, "schemas": schemas },
    });
    format!("{document:#}\n")
}

fn operation(endpoint: &Endpoint, inputs: &mut SchemaGenerator, outputs: &mut SchemaGenerator) -> Value {
    let mut operation = json!({ "summary": endpoint.summary });
    let route = format!("{} {}", endpoint.method, endpoint.path);
    if let Some((_, section, name)) = OPERATIONS.iter().find(|(its, ..)| *its == route) {
        operation["tags"] = json!([section]);
        operation["operationId"] = json!(name);
    }
    match endpoint.access {
        Access::Open => {}
        Access::Token => operation["security"] = json!([{}, { "bearer": [] }]),
        Access::Role(role) => operation["security"] = json!([{ "bearer": [role.name()] }]),
    }
    let parameters = parameters(endpoint.path, endpoint.query, inputs);
    if !parameters.is_empty() {
        operation["parameters"] = parameters.into();
    }
    if let Some(body) = endpoint.body {
        let content = json!({ "application/json": { "schema": tidy(body(inputs)) } });
        operation["requestBody"] = json!({ "required": true, "content": content });
    }
    for Reply { status, means, content_type, schema } in &endpoint.replies {
        let schema = schema.map_or_else(
            || json!({ "type": if content_type.ends_with("json") { "object" } else { "string" } }),
            |schema| tidy(schema(outputs)),
        );
        operation["responses"][status.to_string()] =
            json!({ "description": means, "content": { *content_type: { "schema": schema } } });
    }
    operation
}

fn parameters(path: &str, query: Option<Describe>, inputs: &mut SchemaGenerator) -> Vec<Value> {
    let in_path = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')).map(|name| {
        json!({ "name": name, "in": "path", "required": true, "description": "Percent-encoded UTF-8.", "schema": { "type": "string" } })
    });
    let query = query.map(|query| tidy(query(inputs))).unwrap_or_default();
    let in_query = query["properties"].as_object().into_iter().flatten().map(|(name, schema)| {
        let mut schema = schema.clone();
        let required = query["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
        // openapi-generator writes Go that does not compile for a list with a default.
        if schema["default"] == json!([]) {
            schema.as_object_mut().and_then(|schema| schema.remove("default"));
        }
        // A parameter is left out, and never null.
        if let Some(first) = schema["type"].get(0).cloned() {
            schema["type"] = first;
        }
        json!({ "name": name, "in": "query", "required": required, "schema": schema })
    });
    in_path.chain(in_query).collect()
}

/// Generators of clients know only OpenAPI's two formats of integers.
fn tidy(mut schema: Schema) -> Value {
    let known_format = |schema: &mut Schema| {
        match schema.get("format").and_then(Value::as_str) {
            Some("uint32") => schema.insert("format".into(), "int32".into()),
            Some("uint" | "uint64") => schema.insert("format".into(), "int64".into()),
            _ => None,
        };
    };
    RecursiveTransform(known_format).transform(&mut schema);
    schema.into()
}
