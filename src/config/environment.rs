//! Overrides from the environment: `XPLEDGER_KAFKA__BROKERS` is `kafka.brokers`.

use toml::{Table, Value};

use super::{ConfigError, wrong};

const PREFIX: &str = "XPLEDGER_";
/// Every other value is text, even if it looks like a number, as a password may.
const NOT_TEXT: [&str; 6] = ["cache_mb", "partitions", "replication_factor", "max_award_xp", "max_grant_xp", "tls"];
const LISTS: [&str; 3] = ["nodes", "replicate_to", "topics"];

pub fn overlay(file: &mut Table, variables: impl Iterator<Item = (String, String)>) -> Result<(), ConfigError> {
    let mut variables: Vec<(String, String)> = variables.collect();
    variables.sort();
    for (name, text) in variables {
        let Some(path) = name.strip_prefix(PREFIX).map(str::to_lowercase) else { continue };
        // Kubernetes sets these for any service whose name starts with ours.
        let is_service_link = !path.contains("__") && path.split('_').any(|word| word == "port" || word == "service");
        if path == "config" || is_service_link {
            continue;
        }
        let path: Vec<&str> = path.split("__").collect();
        let set = match path[..] {
            ["source", which, ref rest @ ..] => item(file, "source", which).and_then(|source| set(source, rest, &text)),
            ["http", "user", which, ref rest @ ..] => {
                inner(file, "http").and_then(|http| set(item(http, "user", which)?, rest, &text))
            }
            _ => set(file, &path, &text),
        };
        set.ok_or_else(|| wrong(&name, "does not name a key"))?;
    }
    Ok(())
}

/// A source or a user, by its place in the file, or by its name. One that is not there is added.
fn item<'a>(table: &'a mut Table, list: &str, which: &str) -> Option<&'a mut Table> {
    let items = table.entry(list).or_insert_with(|| Value::Array(Vec::new())).as_array_mut()?;
    let is_named = |item: &Value| {
        item.get("name")
            .and_then(Value::as_str)
            .is_some_and(|name| name.to_lowercase().replace(['-', '.'], "_") == which)
    };
    let place = which.parse::<usize>().ok();
    let index = place.or_else(|| items.iter().position(is_named)).unwrap_or(items.len());
    if index == items.len() {
        items.push(Value::Table(place.is_none().then(|| ("name".to_owned(), which.into())).into_iter().collect()));
    }
    items.get_mut(index)?.as_table_mut()
}

fn set(table: &mut Table, path: &[&str], text: &str) -> Option<()> {
    let as_toml = || format!("value = {text}").parse::<Table>().ok()?.remove("value");
    match *path {
        [] => return None,
        [key @ ("properties" | "property_files"), ref property @ ..] if !property.is_empty() => {
            inner(table, key)?.insert(property.join(".").replace('_', "."), text.into())
        }
        [key] if NOT_TEXT.contains(&key) || key == "properties" || (LISTS.contains(&key) && text.starts_with('[')) => {
            table.insert(key.to_owned(), as_toml().unwrap_or_else(|| text.into()))
        }
        [key] if LISTS.contains(&key) => {
            table.insert(key.to_owned(), text.split(',').map(str::trim).collect::<Vec<_>>().into())
        }
        [key] => table.insert(key.to_owned(), text.into()),
        [key, ref rest @ ..] => return set(inner(table, key)?, rest, text),
    };
    Some(())
}

fn inner<'a>(table: &'a mut Table, key: &str) -> Option<&'a mut Table> {
    table.entry(key).or_insert_with(|| Table::new().into()).as_table_mut()
}
