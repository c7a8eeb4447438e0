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
        "paths": paths,
        "components": { "securitySchemes": { "bearer": bearer }, "schemas": schemas },
    });
    format!("{document:#}\n")
}

fn operation(endpoint: &Endpoint, inputs: &mut SchemaGenerator, outputs: &mut SchemaGenerator) -> Value {
    let mut operation = json!({ "summary": endpoint.summary });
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
        let content = schema.map_or(json!({}), |schema| json!({ "schema": tidy(schema(outputs)) }));
        operation["responses"][status.to_string()] =
            json!({ "description": means, "content": { *content_type: content } });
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
