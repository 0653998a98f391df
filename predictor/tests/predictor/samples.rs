use tailhold_predictor::{Metric, Sample};

use crate::{HEADER, read};

#[test]
fn a_spreadsheets_file_gives_the_same_samples() {
    let saved = "\u{feff}Staging run\r\n\r\n\
        Blocking;Response Time;THROUGHPUT;Arrival Rate;Listen Backlog;Max Request Workers\r\n\
        ;;;;;\r\n5%;0,125;1.100,5;1200;1.024;8,0\r\n";
    assert_eq!(
        read(saved),
        read(&format!("{HEADER}\n8,1024,1200,1100.5,0.125,0.05"))
    );
}

#[test]
fn times_are_missing_where_nothing_was_answered() {
    for sample in read(&format!("{HEADER},p95\n8,9,100,0,,1,\n8,9,100,0,0,1,0")) {
        assert_eq!(sample.get(Metric::ResponseTime), None);
        assert_eq!(sample.get(Metric::P95), None);
    }
}

#[test]
fn impossible_values_are_refused_with_their_place() {
    for (row, message) in [
        ("0,9,100,99,0.1,0", "max_request_workers: \"0\" must be"),
        ("8,9.5,100,99,0.1,0", "listen_backlog: \"9.5\" must be"),
        ("8,9,0,0,0.1,0", "arrival_rate: \"0\" must be above 0"),
        ("8,9,100,5940,0.1,0", "throughput: \"5940\" must be"),
        ("8,9,100,99,0,0", "response_time: \"0\" must be seconds"),
        ("8,9,100,99,,0", "response_time: \"\" is empty"),
        ("8,9,100,99,0.1,12", "blocking: \"12\" must be a share"),
    ] {
        let error = Sample::read_all(format!("{HEADER}\n{row}").as_bytes()).unwrap_err();
        let expected = format!("line 2, column {message}");
        assert!(error.to_string().starts_with(&expected), "{error}");
    }
}

#[test]
fn repeats_are_averaged_over_the_values_that_they_have() {
    let repeats = read(&format!(
        "{HEADER}\n8,9,100,0,,1\n4,9,10,10,1,0\n8,9,100,50,2,0.5"
    ));
    let means = read(&format!("{HEADER}\n4,9,10,10,1,0\n8,9,100,25,2,0.75"));
    assert_eq!(Sample::means(&repeats), means);
}
