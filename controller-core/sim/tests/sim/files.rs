//! Scenarios and traces as people write and export them.

use tailhold_sim::{Error, Scenario};

const SERVICE: &str = "target: 1s\ntiers: [{name: web, serviceTime: 10ms}]\n";

fn load(keys: &str, trace: &[u8]) -> Result<Scenario, Error> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("scenario.yaml");
    std::fs::write(folder.path().join("trace"), trace)?;
    std::fs::write(&path, format!("load: {{trace: trace, {keys}}}\n{SERVICE}"))?;
    Scenario::load(path)
}

fn rates(scenario: &Scenario, times: &[f64]) -> Vec<f64> {
    let curve = scenario.load.curve().expect("a checked load");
    times
        .iter()
        .map(|&time| (curve.rate(time) * 1e6).round() / 1e6)
        .collect()
}

fn reply(result: &str) -> String {
    format!(r#"{{"status": "success", "data": {{"resultType": "matrix", "result": [{result}]}}}}"#)
}

#[test]
fn every_form_of_a_trace_gives_the_same_load() {
    let range = reply(
        r#"{"metric": {}, "values": [[1800000000, "10.5"], [1800000060, "NaN"], [1800000120, "1500"]]}"#,
    );
    let utf16 = "\u{feff}Time\tload\r\n2027-01-31 14:00\t10.5\r\n2027-01-31 14:02\t1500\r\n";
    let utf16: Vec<_> = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        "seconds,rps\n0,10.5\n120,1500\n",
        "Shop traffic\n\nrps;note;seconds\n10,5;calm;0\n1.500;sale;120\n",
        "seconds,rps\n120,1500\n0,10.5\n0,10.5\n",
        "\u{feff}\"Time\",\"sum(rate(x[1m]))\"\r\n2027-01-31 23:59:00,10.5\r\n2027-02-01 00:00:00,\r\n2027-02-01 00:01:00,1500",
        "sep=,\n\"Time\",\"web\"\n2027-01-31 14:00:00,10.5 req/s\n2027-01-31 14:02:00,1.50K req/s\n",
        "Time,web\n1800000000000,630 req/m\n1800000060000,null\n1800000120000,90 K req/m\n",
        "Series;Time;Value\nweb;2027-01-31T14:00:00Z;10.5\nweb;2027-01-31T15:02:00+01:00;1500\n",
        "Time,web,note\n0,10.5,calm\n120,1500,sale\n",
        &range,
    ];
    for trace in texts.map(str::as_bytes).into_iter().chain([&utf16[..]]) {
        let shown = String::from_utf8_lossy(trace);
        let scenario = load("", trace).unwrap_or_else(|error| panic!("{shown}: {error}"));
        assert_eq!(rates(&scenario, &[0.0, 60.0]), [10.5, 755.25], "{shown}");
        assert_eq!(scenario.load.curve().unwrap().seconds(), 120.0, "{shown}");
    }
}

#[test]
fn a_bad_trace_names_the_place_and_the_cause() {
    for (trace, expected) in [
        ("", "the file is empty"),
        ("0,5\n60,7\n", "header: expected seconds,rps"),
        ("seconds,rps\n0,5\n", "at least two"),
        (
            "seconds,rps\n0,5\n60,-7\n",
            "line 3, column rps: \"-7\" is not a request rate",
        ),
        (
            "seconds,rps\n0,5\n60,many\n",
            "line 3, column rps: \"many\" is not a number",
        ),
        (
            "Time,p95\n0,5 ms\n60,7 ms\n",
            "line 2, column p95: \"5 ms\" is not a number",
        ),
        ("Time,a,b\n0,1,2\n60,1,2\n", "there are 2 series"),
        (
            "Time,a\n01/02/2027 10:00,5\n",
            "line 2, column Time: \"01/02/2027 10:00\" is not a time",
        ),
        (
            "Time,a\n2027-10-31 02:30,5\n2027-10-31 02:30,6\n",
            "line 3: has the time of line 2",
        ),
        (
            r#"{"status": "error", "error": "parse error"}"#,
            "the query failed: parse error",
        ),
        ("Time,a\n46418.5,5\n46419.5,6\n", "count of days"),
        (&reply(""), "matched no series"),
        (
            &reply(r#"{"metric": {"__name__": "hits_total"}}"#),
            "hits_total: is a counter",
        ),
        (
            &reply(r#"{"values": [[0, "+Inf"]]}"#),
            "sample 1: \"+Inf\" is not a request rate",
        ),
    ] {
        let message = load("", trace.as_bytes()).unwrap_err().to_string();
        assert!(
            message.contains("trace: ") && message.contains(expected),
            "{message}"
        );
    }
}

#[test]
fn the_peak_is_that_of_the_chosen_stretch() {
    let trace = b"seconds,rps\n0,900\n60,10\n120,20\n180,5\n240,900\n";
    let scenario = load("start: 1m, duration: 2m, peak: 100", trace).unwrap();
    assert_eq!(rates(&scenario, &[0.0, 30.0, 60.0]), [50.0, 75.0, 100.0]);
    let message = load("start: 1m, duration: 1h", trace)
        .unwrap_err()
        .to_string();
    assert!(
        message.contains("reach past the trace, which is 5m long"),
        "{message}"
    );
}

#[test]
fn points_make_steps_and_repeat() {
    let points = "[{at: 0s, rate: 1}, {at: 1m, rate: 1}, {at: 1m, rate: 9}, {at: 2m, rate: 9}]";
    let scenario = Scenario::parse(&format!(
        "load: {{points: {points}, repeat: true, duration: 5m}}\n{SERVICE}"
    ));
    assert_eq!(
        rates(&scenario.unwrap(), &[59.0, 60.0, 179.0, 181.0]),
        [1.0, 9.0, 1.0, 9.0]
    );
}

#[test]
fn buckets_are_durations_or_seconds() {
    let scenario = Scenario::parse(&format!(
        "load: {{rate: 1, duration: 1h}}\nbuckets: [250ms, 0.5, 1]\n{SERVICE}"
    ));
    assert_eq!(scenario.unwrap().buckets, Some(vec![0.25, 0.5, 1.0]));
}

#[test]
fn a_bad_scenario_names_the_key_and_the_cause() {
    let good = "load: {rate: 5, duration: 1h}\ntarget: 1s\ntiers:\n- {name: a, serviceTime: 1ms}\n- {name: b, serviceTime: 2ms}\n";
    for (from, to, expected) in [
        ("target", "taget", "unknown field `taget`"),
        ("1s", "600", "line 2"),
        ("1s", "20s", "timeout: must be longer than the target"),
        (
            "1s",
            "1s\npercentile: 0.95",
            "percentile: must be from 50 to 99.99, not 0.95",
        ),
        ("1s", "1s\ninterval: 0s", "interval: must be from 1s to 1h"),
        (
            "1s",
            "1s\nchanges: [{at: 1m, tier: c}]",
            "changes[0].tier: there is no tier \"c\"",
        ),
        (", duration: 1h", "", "load.duration: is needed"),
        ("rate: 5", "rate: 0", "load: has no requests"),
        ("rate: 5", "rate: 1e9", "at most 100000 requests a second"),
        (
            "rate: 5, duration: 1h",
            "rate: 90000, duration: 30d",
            "over 10 billion calls",
        ),
        ("name: b", "name: a", "tiers[1].name: \"a\" is used twice"),
        ("2ms", "2ms, workers: 0", "tiers[1].workers: must be from 1"),
        (
            "2ms",
            "2ms, minReplicas: 5, maxReplicas: 3",
            "tiers[1].minReplicas: must be from 1 to 3",
        ),
        ("2ms", "2ms, calls: [b]", "the calls form a cycle"),
        ("1ms", "1ms, calls: []", "tiers[1]: no tier calls \"b\""),
    ] {
        let message = Scenario::parse(&good.replace(from, to))
            .unwrap_err()
            .to_string();
        assert!(message.contains(expected), "{message}");
    }
}
