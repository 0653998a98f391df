//! The model file: JSON with a format name, a version and a checksum.

use serde::{Deserialize, Serialize};

use crate::model::Estimator;
use crate::{Model, Summary};

const FORMAT: &str = "tailhold-model";
const VERSION: u32 = 1;
/// The most that a ConfigMap holds.
pub const MAX_MODEL_BYTES: usize = 1 << 20;

/// Why a file is no usable model. The caller adds the file's name.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the variants")]
pub enum FileError {
    #[error("the file is larger than the 1 MiB that a model may have")]
    TooLarge,
    #[error("not a model written by `tailhold train`")]
    NotAModel,
    #[error("the model has format version {0}, but this program reads version {VERSION}")]
    Version(u32),
    #[error("not a model, or a damaged one: {0}")]
    Malformed(serde_json::Error),
    #[error("the model is damaged: its content does not match its checksum; train it again")]
    Checksum,
    #[error("the model is damaged: its ranges or sizes do not fit together; train it again")]
    Inconsistent,
}

/// Read first, since another version's other fields may mean anything.
#[derive(Deserialize)]
#[serde(expecting = "a JSON object")]
struct Label {
    format: Option<String>,
    version: Option<u32>,
}

#[derive(Serialize, Deserialize)]
struct File {
    format: String,
    version: u32,
    checksum: u32,
    summary: Summary,
    estimator: Estimator,
}

impl Model {
    /// The content of a model file.
    pub fn to_json(&self) -> String {
        json(&File {
            format: FORMAT.to_owned(),
            version: VERSION,
            checksum: self.checksum(),
            summary: self.summary.clone(),
            estimator: self.estimator.clone(),
        }) + "\n"
    }

    /// Reads and checks a model file.
    pub fn from_json(bytes: &[u8]) -> Result<Self, FileError> {
        if bytes.len() > MAX_MODEL_BYTES {
            return Err(FileError::TooLarge);
        }
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        let label: Label = serde_json::from_str(&text).map_err(FileError::Malformed)?;
        match (label.format.as_deref(), label.version) {
            (Some(FORMAT), Some(VERSION)) => {}
            (Some(FORMAT), Some(other)) => return Err(FileError::Version(other)),
            _ => return Err(FileError::NotAModel),
        }
        let file: File = serde_json::from_str(&text).map_err(FileError::Malformed)?;
        let model = Self {
            summary: file.summary,
            estimator: file.estimator,
        };
        if model.checksum() != file.checksum {
            return Err(FileError::Checksum);
        }
        model
            .is_valid()
            .then_some(model)
            .ok_or(FileError::Inconsistent)
    }

    /// Over the values rather than the file's bytes, so that reformatting is no damage.
    fn checksum(&self) -> u32 {
        crc32fast::hash(json(&(&self.summary, &self.estimator)).as_bytes())
    }
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("a model has only fields that JSON can hold")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{EXAMPLE_SAMPLES, Metric, Options, Sample, train};

    #[test]
    fn parts_that_do_not_fit_are_refused_even_with_a_right_checksum() {
        let samples = Sample::read_all(EXAMPLE_SAMPLES.as_bytes()).unwrap();
        let model = train(&samples[..25], Options::default()).unwrap().model;
        let faults: [fn(&mut Summary); 3] = [
            |summary| summary.outputs.truncate(4),
            |summary| summary.outputs[0] = Metric::P99,
            |summary| summary.range.workers.max = 0,
        ];
        for fault in faults {
            let mut model = model.clone();
            fault(&mut model.summary);
            let result = Model::from_json(model.to_json().as_bytes());
            assert!(matches!(result, Err(FileError::Inconsistent)));
        }
    }
}
