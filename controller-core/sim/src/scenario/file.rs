//! Reading scenarios. This is the crate's only IO.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::{Scenario, trace};
use crate::Error;
use crate::error::require;

const SCENARIO_MEBIBYTES: u64 = 1;
const TRACE_MEBIBYTES: u64 = tailhold_table::MAX_BYTES as u64 >> 20;

impl Scenario {
    /// Reads and checks a scenario and its trace, whose path is relative to the scenario's.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let folder = path.parent().unwrap_or(Path::new(""));
        read(path, SCENARIO_MEBIBYTES)
            .and_then(|text| Self::parse_in(folder, &text))
            .map_err(|error| error.in_file(path))
    }

    /// Parses and checks a scenario. A trace's path is relative to the working directory.
    pub fn parse(yaml: &str) -> Result<Self, Error> {
        Self::parse_in(Path::new(""), yaml)
    }

    fn parse_in(folder: &Path, yaml: &str) -> Result<Self, Error> {
        let mut scenario: Self = serde_saphyr::from_str(yaml)
            .map_err(|error| Error::Syntax(error.without_snippet().to_string()))?;
        if let Some(name) = &scenario.load.trace {
            let path = folder.join(name);
            scenario.load.recorded = read(&path, TRACE_MEBIBYTES)
                .and_then(|text| trace::parse(&text))
                .map_err(|error| error.in_file(path))?;
        }
        scenario.validate()?;
        Ok(scenario)
    }
}

fn read(path: &Path, mebibytes: u64) -> Result<String, Error> {
    let limit = mebibytes << 20;
    let mut bytes = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    let fits = bytes.len() as u64 <= limit;
    require(
        fits,
        "size",
        format!("is over the limit of {mebibytes} MiB"),
    )?;
    // A byte order mark overrides UTF-8, which serves the UTF-16 that Windows tools write.
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
