//! `simulate`.

use std::fs;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

const SCENARIO: &str = "
load: {trace: trace.csv, peak: 40}
target: 500ms
tiers:
  - {name: web, serviceTime: 10ms}
  - {name: <b>app, serviceTime: 60ms, cv: 0.5}
";

/// Holds `in/shop.yaml` and its trace, away from the working directory.
fn folder() -> TempDir {
    let folder = tempfile::tempdir().expect("a folder");
    let inputs = folder.path().join("in");
    fs::create_dir(&inputs).expect("a writable folder");
    fs::write(inputs.join("shop.yaml"), SCENARIO).expect("a writable folder");
    fs::write(
        inputs.join("trace.csv"),
        "seconds,rps\n0,1\n900,2\n1800,1\n",
    )
    .expect("a writable folder");
    folder
}

fn simulate(folder: &TempDir, arguments: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tailhold"));
    command
        .current_dir(folder)
        .arg("simulate")
        .args(arguments.split(' '));
    command.output().expect("the program starts")
}

fn json(folder: &TempDir, arguments: &str) -> Value {
    let output = simulate(folder, &format!("{arguments} -o json"));
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
    serde_json::from_slice(&output.stdout).expect("JSON alone")
}

#[test]
fn the_default_is_one_run_of_adaptive_that_the_seed_fixes() {
    let folder = folder();
    let result = json(&folder, "in/shop.yaml");
    let [run] = &result["runs"].as_array().unwrap()[..] else {
        panic!("{result}");
    };
    let mut keys: Vec<_> = run.as_object().unwrap().keys().collect();
    keys.sort();
    assert_eq!(
        keys,
        [
            "changesPerHour",
            "controller",
            "deviation",
            "replicas",
            "setting",
            "violation"
        ]
    );
    assert_eq!(
        (&run["controller"], &run["setting"]),
        (&"adaptive".into(), &Value::Null)
    );
    assert!(run["replicas"].as_f64() >= result["floor"].as_f64());
    assert_eq!(result, json(&folder, "in/shop.yaml --seed 1"));
    assert_ne!(result, json(&folder, "in/shop.yaml --seed 2"));
}

#[test]
fn compare_sweeps_every_peer_and_the_report_shows_them() {
    let folder = folder();
    let result = json(
        &folder,
        "in/shop.yaml --compare --controller adaptive --controller hpa-cpu --report out.html",
    );
    let runs = result["runs"].as_array().unwrap();
    let page = fs::read_to_string(folder.path().join("out.html")).unwrap();
    for (peer, settings) in [
        ("hpa-cpu", 14),
        ("hpa-latency", 14),
        ("keda-rate", 14),
        ("knative", 14),
        ("rule-based-fuzzy", 5),
    ] {
        assert_eq!(
            runs.iter().filter(|run| run["controller"] == peer).count(),
            settings
        );
        assert!(page.contains(peer));
    }
    assert_eq!(
        page.matches("<svg").count(),
        5,
        "load, latency, two tiers, and cost against violation"
    );
    assert!(page.contains("Replicas of &lt;b&gt;app") && !page.contains("src="));

    let alone = json(&folder, "in/shop.yaml --controller hpa-cpu --setting 0.7");
    assert_eq!(alone["runs"][0]["setting"], 0.7);
    assert!(runs.contains(&alone["runs"][0]));
}

#[test]
fn every_example_is_built_in_and_valid() {
    let folder = folder();
    for file in fs::read_dir(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../examples/scenarios"
    ))
    .unwrap()
    {
        let path = file.unwrap().path();
        let printed = simulate(
            &folder,
            &format!("--print --example {}", path.file_stem().unwrap().display()),
        );
        assert_eq!(printed.stdout, fs::read(&path).unwrap());
        tailhold_sim::Scenario::load(&path).unwrap();
    }
    assert!(json(&folder, "--example sparse")["floor"].as_f64() > Some(2.0));
}

#[test]
fn bad_input_gets_one_message_with_the_file_the_place_and_the_cause() {
    let folder = folder();
    let refusal = |arguments: &str| {
        let output = simulate(&folder, arguments);
        assert!(!output.status.success() && output.stdout.is_empty());
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(refusal("absent.yaml").starts_with("error: absent.yaml: No such file"));
    assert!(refusal("in/shop.yaml --controller hpa-cpu --setting 70").contains("such as 0.7"));
    fs::write(
        folder.path().join("in/trace.csv"),
        "seconds,rps\n0,1\n60,x\n",
    )
    .unwrap();
    assert_eq!(
        refusal("in/shop.yaml"),
        "error: in/shop.yaml: in/trace.csv: line 3, column rps: \"x\" is not a number\n"
    );
}
