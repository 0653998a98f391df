//! What a check finds.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(super) enum Level {
    Ok,
    /// It works, but less well than it could.
    Warning,
    /// It does not work until this is fixed.
    Error,
}

#[derive(Debug, Serialize)]
pub(super) struct Finding {
    pub(super) level: Level,
    pub(super) subject: String,
    pub(super) message: String,
}

#[derive(Default, Serialize)]
pub(super) struct Findings(pub(super) Vec<Finding>);

impl Findings {
    pub(super) fn add(&mut self, level: Level, subject: &str, message: impl ToString) {
        self.0.push(Finding {
            level,
            subject: subject.into(),
            message: message.to_string(),
        });
    }
}
