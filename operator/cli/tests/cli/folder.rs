//! A folder to run the program in.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) const PROGRAM: &str = env!("CARGO_BIN_EXE_tailhold");
pub(crate) const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
pub(crate) const GUARANTEE: &str = include_str!("../../../../examples/minimal.yaml");

/// It is also the home folder, so no kubeconfig is in reach.
pub(crate) struct Folder(TempDir);

impl Folder {
    pub(crate) fn empty() -> Self {
        Self(tempfile::tempdir().expect("a folder"))
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().expect("a folder")).expect("a writable folder");
        fs::write(path, content).expect("a writable folder");
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).expect("a file")
    }

    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path()).env_clear();
        command.env("HOME", self.path());
        command
    }

    /// The arguments are split at spaces.
    pub(crate) fn run(&self, arguments: &str) -> Output {
        let output = self.command(PROGRAM).args(arguments.split(' ')).output();
        output.expect("the program starts")
    }

    pub(crate) fn json(&self, arguments: &str) -> Value {
        let output = self.run(&format!("{arguments} -o json"));
        assert!(output.status.success(), "{output:?}");
        serde_json::from_slice(&output.stdout).expect("JSON alone")
    }

    /// The message of a run that fails and prints nothing else.
    pub(crate) fn refusal(&self, arguments: &str) -> String {
        let output = self.run(arguments);
        assert!(
            !output.status.success() && output.stdout.is_empty(),
            "{output:?}"
        );
        String::from_utf8_lossy(&output.stderr).into()
    }
}
