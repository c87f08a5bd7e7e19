//! What the compiler says of each mistake. Each function in `ui/` makes one, and must get one diagnostic.
//!
//! `TRYBUILD=overwrite cargo test --test macros diagnostics` writes the snapshots anew.

use std::fs;

#[test]
fn each_mistake_is_explained() {
    trybuild::TestCases::new().compile_fail("tests/macros/ui/*.rs");
}

#[test]
fn no_diagnostic_leads_into_idem() {
    let files = fs::read_dir("tests/macros/ui").unwrap().map(|file| file.unwrap().path());
    let snapshots: Vec<_> = files.filter(|path| path.extension().is_some_and(|it| it == "stderr")).collect();
    assert!(!snapshots.is_empty());
    for path in snapshots {
        assert!(!fs::read_to_string(&path).unwrap().contains("idem-runtime/src"), "{} does", path.display());
    }
}
