//! Results that no change of the controller can alter, kept under `target/`.

use std::fmt::Debug;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::LazyLock;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Result;

/// All the code that the floor and the stock peers run.
const SOURCES: &[&str] = &[
    include_str!("../../../src/histogram.rs"),
    include_str!("../../src/autoscaler.rs"),
    include_str!("../../src/floor.rs"),
    include_str!("../../src/monitor.rs"),
    include_str!("../../src/peers/hpa.rs"),
    include_str!("../../src/peers/knative.rs"),
    include_str!("../../src/sampler.rs"),
    include_str!("../../src/scenario.rs"),
    include_str!("../../src/scenario/load.rs"),
    include_str!("../../src/score.rs"),
    include_str!("../../src/service.rs"),
    include_str!("../../src/service/agenda.rs"),
    include_str!("../../src/service/clients.rs"),
    include_str!("../../src/service/deployment.rs"),
    include_str!("../../src/service/events.rs"),
    include_str!("../../src/service/pipeline.rs"),
    include_str!("../../src/service/station.rs"),
    include_str!("../../src/simulation.rs"),
    include_str!("tuning.rs"),
];

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    [env!("CARGO_TARGET_TMPDIR"), "bench", &digest(SOURCES)]
        .iter()
        .collect()
});

/// The stored result for `key`, or else what `compute` gives.
pub(crate) fn cached<T: Serialize + DeserializeOwned>(
    key: impl Debug,
    compute: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let path = FOLDER.join(digest(format!("{key:?}")));
    // A file that an interrupted run left half written does not parse, and is replaced.
    if let Ok(Ok(stored)) = fs::read(&path).map(|bytes| serde_json::from_slice(&bytes)) {
        return Ok(stored);
    }
    let value = compute()?;
    fs::create_dir_all(&*FOLDER)?;
    fs::write(path, serde_json::to_vec(&value)?)?;
    Ok(value)
}

fn digest(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}
