//! `simulate`.

use std::fs;

use serde_json::Value;

use crate::folder::{Folder, REPOSITORY};

const SCENARIO: &str = "
load: {trace: trace.csv, peak: 40}
target: 500ms
tiers:
  - {name: web, serviceTime: 10ms}
  - {name: <b>app, serviceTime: 60ms, cv: 0.5}
";

/// Holds `in/shop.yaml` and its trace, away from the working directory.
fn folder() -> Folder {
    let folder = Folder::empty();
    folder.write("in/shop.yaml", SCENARIO);
    folder.write("in/trace.csv", "seconds,rps\n0,1\n900,2\n1800,1\n");
    folder
}

#[test]
fn the_default_is_one_run_of_adaptive_that_the_seed_fixes() {
    let folder = folder();
    let result = folder.json("simulate in/shop.yaml");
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
    assert_eq!(result, folder.json("simulate in/shop.yaml --seed 1"));
    assert_ne!(result, folder.json("simulate in/shop.yaml --seed 2"));
}

#[test]
fn compare_sweeps_every_peer_and_the_report_shows_them() {
    let folder = folder();
    let result = folder.json("simulate in/shop.yaml --compare --controller adaptive --controller hpa-cpu --report out.html",
    );
    let runs = result["runs"].as_array().unwrap();
    let page = folder.read("out.html");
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

    let alone = folder.json("simulate in/shop.yaml --controller hpa-cpu --setting 0.7");
    assert_eq!(alone["runs"][0]["setting"], 0.7);
    assert!(runs.contains(&alone["runs"][0]));
}

#[test]
fn every_example_is_built_in_and_valid() {
    let folder = folder();
    for file in fs::read_dir(format!("{REPOSITORY}/examples/scenarios")).unwrap() {
        let path = file.unwrap().path();
        let printed = folder.run(&format!(
            "simulate --print --example {}",
            path.file_stem().unwrap().display()
        ));
        assert_eq!(printed.stdout, fs::read(&path).unwrap());
        tailhold_sim::Scenario::load(&path).unwrap();
    }
    assert!(folder.json("simulate --example sparse")["floor"].as_f64() > Some(2.0));
}

#[test]
fn bad_input_gets_one_message_with_the_file_the_place_and_the_cause() {
    let folder = folder();
    let refusal = |arguments: &str| folder.refusal(&format!("simulate {arguments}"));
    assert!(refusal("absent.yaml").starts_with("error: absent.yaml: No such file"));
    assert!(refusal("in/shop.yaml --controller hpa-cpu --setting 70").contains("such as 0.7"));
    folder.write("in/trace.csv", "seconds,rps\n0,1\n60,x\n");
    assert_eq!(
        refusal("in/shop.yaml"),
        "error: in/shop.yaml: in/trace.csv: line 3, column rps: \"x\" is not a number\n"
    );
}

#[test]
fn a_report_does_not_replace_the_scenario_or_its_trace() {
    let folder = folder();
    for input in ["in/shop.yaml", "in/trace.csv"] {
        let before = folder.read(input);
        let refusal = folder.refusal(&format!("simulate in/shop.yaml --report ./{input}"));
        assert!(refusal.contains("need a file each"), "{refusal}");
        assert_eq!(folder.read(input), before);
    }
}
