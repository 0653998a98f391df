//! `validate`.

use std::process::Output;

use serde_json::{Value, json};

use crate::folder::{Folder, GUARANTEE};

/// Runs in a folder that holds `content` as `shop.yaml`.
fn run(arguments: &str, content: impl AsRef<[u8]>) -> Output {
    let folder = Folder::empty();
    folder.write("shop.yaml", content);
    folder.run(arguments)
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
    assert!(complaint(&run("validate -", "")).contains("standard input: found no"));
}
