//! Directories that go when this process does, even if their owner is in a `static` and is never dropped.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use tempfile::TempDir;

use crate::process::Process;

/// A new directory, and a process that removes it when it is dropped or this one ends.
pub fn with_cleaner() -> (PathBuf, Process) {
    let directory = TempDir::new().unwrap().keep();
    let script = r#"trap 'sleep 1; rm -rf "$0"; exit' TERM; while sleep 0.2; do :; done"#;
    let cleaner = Process::start(&["sh", "-c", script, directory.to_str().unwrap()], Path::new("/dev/null"), "TERM");
    (directory, cleaner)
}

/// A new directory that needs no process of its own.
pub fn directory() -> TempDir {
    static ROOT: LazyLock<(PathBuf, Process)> = LazyLock::new(with_cleaner);
    TempDir::new_in(&ROOT.0).unwrap()
}
