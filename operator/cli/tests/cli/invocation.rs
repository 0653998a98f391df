//! Completion, and what the cluster commands say with no cluster.

use serde_json::json;

use crate::folder::Folder;

#[test]
fn the_completion_script_knows_the_commands_and_their_flags() {
    let script = String::from_utf8(Folder::empty().run("completion bash").stdout).unwrap();
    assert!(script.contains("backtest") && script.contains("--kubeconfig"));
}

#[test]
fn a_cluster_that_does_not_answer_is_named_wherever_the_flags_stand() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let kubeconfig = json!({
        "clusters": [{"name": "gone", "cluster": {"server": format!("http://{closed}")}}],
        "contexts": [{"name": "gone", "context": {"cluster": "gone"}}],
    });
    let folder = Folder::empty();
    folder.write("config", kubeconfig.to_string());
    for arguments in [
        "status --kubeconfig config --context gone",
        "--kubeconfig config -n shop --context gone check",
        "--context gone init --kubeconfig config",
    ] {
        let complaint = folder.refusal(arguments);
        assert!(
            complaint.contains(&format!("cannot use the cluster at http://{closed}")),
            "{complaint}"
        );
    }
}

#[test]
fn a_missing_kubeconfig_is_named_with_its_fix() {
    let complaint = Folder::empty().refusal("status");
    assert!(
        complaint.contains(".kube/config") && complaint.contains("--kubeconfig"),
        "{complaint}"
    );
}

#[test]
fn a_value_that_cannot_be_read_is_answered_with_an_example() {
    for (arguments, words) in [
        ("backtest --until yesterday", "such as 2030-01-31T12:00:00Z"),
        ("init --percentile high", "such as 95"),
        // This one is read, so the command gets as far as the cluster.
        ("init --percentile p99", "--kubeconfig"),
    ] {
        let complaint = Folder::empty().refusal(arguments);
        assert!(complaint.contains(words), "{complaint}");
    }
}
