//! What the client is told that the server offers.

use hardpan::Error;
use hardpan::calls::Tool;
use serde_json::Value;

use super::defaults::declared_in;
use super::schema::{intersection, require};
use super::session::Session;

/// The server's capabilities that the client is not told of, since their methods are not passed on.
const HIDDEN_CAPABILITIES: [&str; 3] = ["resources", "prompts", "completions"];

/// Takes out of the result of a request for `method` what the client will not be allowed.
pub(super) fn filter(session: &Session, method: &str, result: &mut Value) -> Result<(), Error> {
    if let Some(Value::Object(capabilities)) = result.get_mut("capabilities") {
        capabilities.retain(|name, _| !HIDDEN_CAPABILITIES.contains(&name.as_str()));
    }
    match method {
        "initialize" => note_handshake(session, result),
        "tools/list" => filter_list(session, result)?,
        _ => {}
    }
    Ok(())
}

fn note_handshake(session: &Session, result: &mut Value) {
    if let Some(revision) = result["protocolVersion"].as_str() {
        session.client.set_revision(revision);
    }
    // The list changes with the envelope, even if the server's own never does.
    if let Some(Value::Object(tools)) = result.pointer_mut("/capabilities/tools") {
        tools.insert("listChanged".to_owned(), true.into());
        session.list_watch.note_handshake();
    }
}

/// Keeps those of the server's tools that the envelope lists now.
fn filter_list(session: &Session, list: &mut Value) -> Result<(), Error> {
    let mut tools = session.list_watch.list(&session.guard)?;
    session.names().learn(&tools);
    tools.retain(|tool| tool.command.is_none());
    session.defaults().learn(list, &tools);

    if let Some(ttl) = list.get_mut("ttlMs") {
        *ttl = 0.into();
    }
    let Some(Value::Array(entries)) = list.get_mut("tools") else { return Ok(()) };
    for mut entry in std::mem::take(entries) {
        if let Some(tool) = tools.iter().find(|tool| entry["name"] == tool.name) {
            entry["inputSchema"] = schema_for_client(session, tool, &entry["inputSchema"])?;
            entry["name"] = session.names().tool_for_client(&tool.name).into();
            entries.push(entry);
        }
    }
    Ok(())
}

fn schema_for_client(session: &Session, tool: &Tool, offered: &Value) -> Result<Value, Error> {
    let mut schema = intersection(offered, &tool.schema);
    for (name, default) in session.guard.usable_defaults(&tool.name, &declared_in(offered))? {
        if default.is_none() {
            require(&mut schema, &name);
        }
    }

    let mut names = session.names();
    names.learn_parameters(&tool.name, &schema);
    Ok(names.schema_for_client(&tool.name, schema))
}
