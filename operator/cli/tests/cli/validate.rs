//! `validate`, `completion`, and what the cluster commands say with no cluster.

use std::process::{Command, Output};

use serde_json::{Value, json};

const GUARANTEE: &str = include_str!("../../../../examples/minimal.yaml");

/// Runs in a folder that holds `content` as `shop.yaml`.
fn run(arguments: &str, content: impl AsRef<[u8]>) -> Output {
    let folder = tempfile::tempdir().expect("a folder");
    std::fs::write(folder.path().join("shop.yaml"), content).expect("a writable folder");
    let mut command = Command::new(env!("CARGO_BIN_EXE_tailhold"));
    command
        .current_dir(&folder)
        .env_clear()
        .env("HOME", folder.path());
    command
        .args(arguments.split(' '))
        .output()
        .expect("the program starts")
}

fn complaint(output: &Output) -> String {
    assert!(!output.status.success(), "{output:?}");
    String::from_utf8_lossy(&output.stderr).into()
}

#[test]
fn a_guarantee_is_found_among_other_resources_however_the_file_was_saved() {
    let mixed = format!("---\nkind: Service\n---\n---\n{GUARANTEE}");
    let utf16 = format!("\u{feff}{}", mixed.replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes));
    let resource: Value = serde_saphyr::from_str(GUARANTEE).unwrap();
    let list = json!({"kind": "List", "items": [resource]}).to_string();
    for content in [mixed.into_bytes(), utf16, list.into_bytes()] {
        let output = run("validate shop.yaml", content);
        assert!(output.status.success(), "{output:?}");
        assert_eq!(output.stdout, b"shop.yaml: web is valid\n");
    }
}

#[test]
fn a_fault_is_named_by_file_document_and_field() {
    let wrong = GUARANTEE.replace("maxReplicas", "maxReplica");
    let output = run(
        "validate shop.yaml -o json",
        format!("kind: Service\n---\n{wrong}"),
    );
    let expected = "shop.yaml: web at line 4: spec.tiers[0].maxReplica: is not a known field";
    assert!(complaint(&output).contains(expected), "{output:?}");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["valid"], false);
    assert_eq!(
        report["resources"][0]["errors"][0]["field"],
        "spec.tiers[0].maxReplica"
    );
}

#[test]
fn a_file_that_would_go_unchecked_is_an_error() {
    for (content, cause) in [
        (
            GUARANTEE.replace("kind: DelayGuarantee", "kind: DelayGarantee"),
            "kind:",
        ),
        (
            GUARANTEE.replace("tailhold.io", "tailhold.com"),
            "apiVersion:",
        ),
        (format!("{GUARANTEE}spec: {{}}"), "duplicate"),
        ("kind: Service".into(), "shop.yaml: found no DelayGuarantee"),
        ("a: [".into(), "line 1"),
    ] {
        let complaint = complaint(&run("validate shop.yaml", content));
        assert!(complaint.contains(cause), "{complaint}");
    }
    assert!(complaint(&run("validate absent.yaml", "")).contains("absent.yaml: No such file"));
}

#[test]
fn the_completion_script_knows_the_commands_and_their_flags() {
    let script = String::from_utf8(run("completion bash", "").stdout).unwrap();
    assert!(script.contains("backtest") && script.contains("--kubeconfig"));
}

#[test]
fn a_cluster_that_does_not_answer_is_named() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let kubeconfig = json!({
        "clusters": [{"name": "gone", "cluster": {"server": format!("http://{closed}")}}],
        "contexts": [{"name": "gone", "context": {"cluster": "gone"}}],
    });
    let output = run(
        "status --kubeconfig shop.yaml --context gone",
        kubeconfig.to_string(),
    );
    let complaint = complaint(&output);
    assert!(
        complaint.contains(&format!("cannot use the cluster at http://{closed}")),
        "{complaint}"
    );
}

#[test]
fn the_manuals_commands_are_understood() {
    let manual = include_str!("../../../../docs/commands.md");
    let commands = Vec::from_iter(
        manual
            .lines()
            .filter_map(|line| line.strip_prefix("tailhold ")),
    );
    assert!(commands.len() > 5);
    for command in commands {
        let arguments = command.split(['>', '#']).next().unwrap().trim();
        // With no cluster most of them fail, but only a fault of usage exits with 2.
        assert_ne!(
            run(arguments, GUARANTEE).status.code(),
            Some(2),
            "{command}"
        );
    }
}

#[test]
fn the_manuals_latency_settings_are_valid() {
    let manual = include_str!("../../../../docs/prometheus.md");
    let blocks = manual
        .split("```yaml\n")
        .filter_map(|rest| rest.split("```").next());
    let examples = Vec::from_iter(blocks.filter(|block| block.starts_with("latency:")));
    assert!(!examples.is_empty());
    for example in examples {
        let mut resource: Value = serde_saphyr::from_str(GUARANTEE).unwrap();
        let example: Value = serde_saphyr::from_str(example).unwrap();
        resource["spec"]["latency"] = example["latency"].clone();
        let output = run("validate shop.yaml", resource.to_string());
        assert!(output.status.success(), "{output:?}");
    }
}
