//! Overrides from the environment: `XPLEDGER_KAFKA__BROKERS` is `kafka.brokers`.

use std::collections::BTreeMap;

use toml::{Table, Value};

use super::error::{ConfigError, require, wrong};

const PREFIX: &str = "XPLEDGER_";
/// Every other value is text, even if it looks like a number, as a password may.
const NOT_TEXT: [&str; 8] =
    ["cache_mb", "partitions", "replication_factor", "max_award_xp", "max_grant_xp", "tls", "open", "progress"];
const LISTS: [&str; 3] = ["nodes", "replicate_to", "topics"];

pub fn overlay(file: &mut Table, variables: impl Iterator<Item = (String, String)>) -> Result<(), ConfigError> {
    let variables: BTreeMap<String, String> = variables.collect();
    // What is set of each user, by the part of the variables' names that says which user.
    let mut users = BTreeMap::<String, Table>::new();
    for (name, text) in variables {
        let Some(path) = name.strip_prefix(PREFIX).map(str::to_lowercase) else { continue };
        // Kubernetes sets these for any service whose name starts with ours.
        let is_service_link = !path.contains("__") && path.split('_').any(|word| word == "port" || word == "service");
        if path == "config" || is_service_link {
            continue;
        }
        let path: Vec<&str> = path.split("__").collect();
        let set = match path[..] {
            ["source", which, ref rest @ ..] => source(file, which).and_then(|source| set(source, rest, &text)),
            ["http", "user", which, ref rest @ ..] => set(users.entry(which.to_owned()).or_default(), rest, &text),
            _ => set(file, &path, &text),
        };
        set.ok_or_else(|| wrong(&name, "does not name a key"))?;
    }
    users.into_iter().try_for_each(|(which, keys)| overlay_user(file, &which, keys))
}

/// A user is found by name alone. By place, a leaver's token would pass to whoever moved up in the file.
fn overlay_user(file: &mut Table, which: &str, mut keys: Table) -> Result<(), ConfigError> {
    let variables = format!("{PREFIX}HTTP__USER__{}__*", which.to_uppercase());
    let users = inner(file, "http").and_then(|http| list(http, "user"));
    let users = users.ok_or_else(|| wrong("http.user", "must be a list of users"))?;
    let full_name = keys.get("name").and_then(Value::as_str).map(str::to_lowercase);
    let is_meant = |user: &Table| match &full_name {
        Some(full_name) => name_of(user).to_lowercase() == *full_name,
        None => as_in_a_variable(name_of(user)) == which,
    };
    let mut meant = users.iter_mut().filter_map(Value::as_table_mut).filter(|user| is_meant(user));
    if let Some(user) = meant.next() {
        require(meant.next().is_none(), &variables, "fits several users: add one that ends in __NAME to say which")?;
        user.extend(keys);
        return Ok(());
    }
    require(
        full_name.is_some() || which.parse::<usize>().is_err(),
        &variables,
        "names a user by place, which changes when one is removed: put the user's name where the number is",
    )?;
    require(keys.contains_key("role"), &variables, "names no user: remove it if the user has left, or add a role")?;
    keys.entry("name").or_insert_with(|| which.into());
    users.push(keys.into());
    Ok(())
}

/// By its place in the file, or by its name. One that is not there is added.
fn source<'a>(file: &'a mut Table, which: &str) -> Option<&'a mut Table> {
    let sources = list(file, "source")?;
    let is_named = |source: &Value| source.as_table().is_some_and(|source| as_in_a_variable(name_of(source)) == which);
    let place = which.parse::<usize>().ok();
    let index = place.or_else(|| sources.iter().position(is_named)).unwrap_or(sources.len());
    if index == sources.len() {
        sources.push(Value::Table(place.is_none().then(|| ("name".to_owned(), which.into())).into_iter().collect()));
    }
    sources.get_mut(index)?.as_table_mut()
}

fn list<'a>(table: &'a mut Table, key: &str) -> Option<&'a mut Vec<Value>> {
    table.entry(key).or_insert_with(|| Value::Array(Vec::new())).as_array_mut()
}

fn name_of(item: &Table) -> &str {
    item.get("name").and_then(Value::as_str).unwrap_or_default()
}

fn as_in_a_variable(name: &str) -> String {
    name.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "_")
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
