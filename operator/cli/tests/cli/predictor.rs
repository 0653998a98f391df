//! `train`, `predict` and `solve`.

use serde_json::{Value, json};
use tailhold_predictor::EXAMPLE_SAMPLES;

use crate::folder::Folder;

/// A folder with 40 samples in `samples.csv`, and their model in `model.json`.
fn trained() -> Folder {
    let folder = Folder::empty();
    let lines: Vec<&str> = EXAMPLE_SAMPLES.lines().take(41).collect();
    folder.write("samples.csv", lines.join("\n"));
    folder.json("train samples.csv --out model.json");
    folder
}

#[test]
fn a_spreadsheets_file_gives_the_same_model() {
    let folder = trained();
    let saved = folder.read("samples.csv").to_uppercase();
    let saved = saved
        .replace(',', ";")
        .replace('.', ",")
        .replace('\n', "\r\n;;\r\n");
    folder.write("saved.csv", format!("\u{feff}Staging, run 2\r\n{saved}"));
    folder.json("train saved.csv --out saved.json");
    assert_eq!(folder.read("saved.json"), folder.read("model.json"));
}

#[test]
fn the_example_trains_and_records_the_given_facts() {
    let folder = trained();
    let printed = folder.json(
        "train --example --out model.json --mpm prefork --keep-alive off \
         --client-timeout 1500ms --memory-per-worker 24Mi",
    );
    let facts = json!({"mpm": "prefork", "keepAlive": false, "clientTimeout": 1.5, "memoryPerWorker": 24 << 20});
    let file: Value = serde_json::from_str(&folder.read("model.json")).unwrap();
    assert_eq!(file["summary"]["conditions"], facts);
    assert_eq!(file["summary"]["heldOutError"], printed["heldOutError"]);
    assert_eq!(printed["samples"], 200);
}

#[test]
fn the_report_has_every_chart_and_escapes_the_files_name() {
    let folder = trained();
    folder.write("<b>.csv", folder.read("samples.csv"));
    folder.json("train <b>.csv --out model.json --report report.html");
    let page = folder.read("report.html");
    assert_eq!(page.matches("<svg").count(), 6 + 9);
    assert_eq!(page.matches("<circle").count(), 40 * (6 + 2 * 9));
    assert!(page.contains("Model of &lt;b&gt;.csv"));
}

#[test]
fn a_file_of_points_gives_the_single_predictions_in_order() {
    let folder = trained();
    folder.write(
        "points.csv",
        "arrival_rate,max_request_workers,listen_backlog\n500,64,100\n90,32,50",
    );
    let singles = [
        folder.json("predict model.json --workers 64 --backlog 100 --rate 500"),
        folder.json("predict model.json --workers 32 --backlog 50 --rate 90"),
    ];
    assert_eq!(
        folder.json("predict model.json --input points.csv"),
        json!(singles)
    );
    for key in [
        "responseTime",
        "blocking",
        "throughput",
        "p50",
        "p95",
        "p99",
    ] {
        assert!(singles[0][key].as_f64().unwrap() > singles[1][key].as_f64().unwrap());
    }
}

#[test]
fn extrapolation_draws_a_warning() {
    let folder = trained();
    let warning = |workers: u32| {
        let arguments = format!("predict model.json --workers {workers} --backlog 64 --rate 100");
        String::from_utf8(folder.run(&arguments).stderr).unwrap()
    };
    assert!(warning(5000).contains("extrapolating for 1 of 1 points"));
    assert_eq!(warning(50), "");
}

#[test]
fn solve_says_whether_the_objective_can_be_met() {
    let folder = trained();
    let solve = "solve model.json --percentile 95 --max-blocking 1% --backlog 64";
    let light = folder.json(&format!("{solve} --rate 100 --response-time 500ms"));
    assert_eq!(
        light,
        folder.json(&format!("{solve} --rate 100 --response-time 0.5"))
    );
    assert_eq!(
        (&light["feasible"], &light["listenBacklog"]),
        (&json!(true), &json!(64))
    );
    let heavy = folder.run(&format!("{solve} --rate 900 --response-time 500ms"));
    let text = String::from_utf8(heavy.stdout).unwrap();
    assert!(
        text.starts_with("The objective cannot be met (blocking). The nearest"),
        "{text}"
    );
}

#[test]
fn bad_input_names_its_cause_and_loses_nothing() {
    let folder = trained();
    let before = [folder.read("samples.csv"), folder.read("model.json")];
    folder.write("bad.csv", format!("{}\n8,8,fast,1,1,0", before[0]));
    folder.write("cut.json", &before[1][..500]);
    for (arguments, message) in [
        (
            "train bad.csv --out model.json",
            "bad.csv: line 42, column arrival_rate: \"fast\"",
        ),
        (
            "train absent.csv --out model.json",
            "cannot read absent.csv",
        ),
        ("train samples.csv --out ./samples.csv", "need a file each"),
        (
            "train samples.csv --out model.json --report samples.csv",
            "need a file each",
        ),
        (
            "predict cut.json --input samples.csv",
            "cut.json: not a model, or a damaged one",
        ),
        (
            "solve model.json --rate NaN --response-time 1",
            "must be above 0",
        ),
        (
            "solve model.json --rate 9 --response-time 1 --workers 900",
            "the model's range",
        ),
    ] {
        let output = folder.run(arguments);
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && output.stdout.is_empty());
        assert!(error.contains(message), "{arguments}: {error}");
    }
    assert_eq!(
        [folder.read("samples.csv"), folder.read("model.json")],
        before
    );
}
