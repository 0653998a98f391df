//! Writes the files that are made from the resource types. With `--check`, fails if any is stale.

use std::{error::Error, fs, path::Path};

use serde_json::Value;
use tailhold_api::{SCHEMA_POINTER, definitions, guarantee_definition, policy_definition};

fn main() -> Result<(), Box<dyn Error>> {
    let only_check = std::env::args().any(|argument| argument == "--check");
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut files = Vec::from([guarantee_definition(), policy_definition()].map(reference));
    for definition in definitions() {
        let plural = definition["spec"]["names"]["plural"]
            .as_str()
            .unwrap_or_default();
        let yaml = serde_saphyr::to_string(&definition)?;
        for folder in ["crds", "charts/tailhold/files/crds"] {
            let text = format!("# Generated from operator/api by `make generate`.\n{yaml}");
            files.push((format!("{folder}/tailhold.io_{plural}.yaml"), text));
        }
    }
    for (name, text) in files {
        let path = root.join(&name);
        if !only_check {
            fs::write(path, text)?;
        } else if fs::read_to_string(path)? != text {
            return Err(format!("{name} is stale; run `make generate`").into());
        }
    }
    Ok(())
}

/// The path and the text of a kind's table of fields.
fn reference(definition: Value) -> (String, String) {
    let kind = definition["spec"]["names"]["kind"]
        .as_str()
        .unwrap_or_default();
    let manual = kind.to_lowercase();
    let mut page = format!(
        "# {kind} fields\n\nGenerated from `operator/api` by `make generate`. \
         [{kind}]({manual}.md) shows how they work together.\nA number after `string` is its greatest length.\n",
    );
    for part in ["spec", "status"] {
        page +=
            &format!("\n## {part}\n\n| Field | Type | Default | Meaning |\n|---|---|---|---|\n");
        let schema = definition.pointer(&format!("{SCHEMA_POINTER}/properties/{part}"));
        schema
            .into_iter()
            .for_each(|schema| add_rows(schema, "", &mut page));
    }
    (format!("docs/{manual}-fields.md"), page)
}

fn add_rows(schema: &Value, prefix: &str, page: &mut String) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{prefix}{name}");
        let required = schema["required"]
            .as_array()
            .is_some_and(|all| all.contains(&name.as_str().into()));
        let default = match &field["default"] {
            Value::Null if required => "required".to_owned(),
            Value::Null => String::new(),
            value => format!("`{}`", value.to_string().trim_matches('"')),
        };
        let meaning = field["description"]
            .as_str()
            .unwrap_or_default()
            .replace('\n', " ");
        let twin = match &*path {
            "tiers[].latency" | "dependencies[].latency" => Some("`latency`"),
            "tiers[].behavior.scaleUp" => Some("`scaleDown`"),
            "tiers[].utilization.capacity" => Some("`busy`"),
            "tiers[].utilization.busy.matchers" => Some("`latency.matchers`"),
            "traffic" => Some("a DelayGuarantee's `latency`"),
            "networkPolicy.allowFrom" | "networkPolicy.metricsFrom" => {
                Some("a NetworkPolicy's `from`")
            }
            "applied" => Some("`desired`"),
            "conditions" => Some("in Kubernetes"),
            _ => None,
        };
        let kind = twin.map_or_else(|| describe_type(field), |twin| format!("as {twin}"));
        *page += &format!("| `{path}` | {kind} | {default} | {meaning} |\n");
        if twin.is_none() {
            add_rows(field, &format!("{path}."), page);
            add_rows(&field["items"], &format!("{path}[]."), page);
        }
    }
}

fn describe_type(field: &Value) -> String {
    if let Some(values) = field["enum"].as_array() {
        let values = values.iter().filter_map(Value::as_str);
        return values
            .map(|value| format!("`{value}`"))
            .collect::<Vec<_>>()
            .join(", ");
    }
    let kind = match field["type"].as_str().unwrap_or_default() {
        "array" => format!("list of {}", describe_type(&field["items"])),
        "object" if field.get("additionalProperties").is_some() => "map".to_owned(),
        other => other.to_owned(),
    };
    let number = |key| field[key].as_f64();
    match (
        number("minimum").zip(number("maximum")),
        number("maxItems").or(number("maxProperties")),
        number("maxLength"),
    ) {
        (Some((least, most)), ..) => format!("{kind}, {least} to {most}"),
        (_, Some(most), _) => format!("{kind}, at most {most} entries"),
        (.., Some(most)) => format!("{kind} ({most})"),
        _ => kind,
    }
}
