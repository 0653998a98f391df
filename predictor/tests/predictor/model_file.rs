use proptest::prelude::*;
use serde_json::{Value, json};
use tailhold_predictor::{MAX_MODEL_BYTES, Model};

use crate::{ENSEMBLE, PAPER};

fn edited(pointer: &str, value: Value) -> String {
    let mut file: Value = serde_json::from_str(&ENSEMBLE.to_json()).expect("JSON");
    *file.pointer_mut(pointer).expect("a field") = value;
    file.to_string()
}

#[test]
fn a_file_gives_back_the_same_model_and_is_small() {
    for model in [&*ENSEMBLE, &*PAPER] {
        let file = model.to_json();
        assert_eq!(Model::from_json(file.as_bytes()).unwrap(), *model);
        assert!(file.len() < MAX_MODEL_BYTES / 16);
    }
}

#[test]
fn reformatting_is_no_damage() {
    let file: Value = serde_json::from_str(&ENSEMBLE.to_json()).unwrap();
    let saved = format!("\u{feff}{file:#}").replace('\n', "\r\n");
    assert_eq!(Model::from_json(saved.as_bytes()).unwrap(), *ENSEMBLE);
}

#[test]
fn each_kind_of_damage_is_named() {
    let weight = "/estimator/ensemble/members/0/network/weights/0";
    for (file, message) in [
        (ENSEMBLE.to_json()[..2000].to_owned(), "line 1 column 2000"),
        ("{}".to_owned(), "not a model written by"),
        (edited("/version", json!(2)), "format version 2"),
        (edited(weight, json!(0.5)), "checksum"),
        (edited(weight, Value::Null), "invalid type: null"),
        (" ".repeat(MAX_MODEL_BYTES + 1), "larger than"),
    ] {
        let error = Model::from_json(file.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

proptest! {
    #[test]
    fn a_changed_byte_never_gives_another_model(at: prop::sample::Index, byte in b' '..=b'z') {
        let mut file = ENSEMBLE.to_json().into_bytes();
        *at.get_mut(&mut file) = byte;
        if let Ok(model) = Model::from_json(&file) {
            prop_assert!(model == *ENSEMBLE);
        }
    }
}
