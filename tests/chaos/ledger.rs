//! What really happened, as the workers wrote it down.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{BufRead, BufReader};

use tempfile::NamedTempFile;

const PRIZES: u32 = 5;

pub struct Ledger {
    pub file: NamedTempFile,
    reader: BufReader<File>,
    line: String,
    receipts: HashMap<String, u64>,
    prizes: HashMap<String, u32>,
    /// How calls ended: `got`, `failed`, or an error's code.
    pub endings: BTreeMap<String, usize>,
}

impl Ledger {
    pub fn new() -> Self {
        let file = NamedTempFile::new().unwrap();
        let reader = BufReader::new(file.reopen().unwrap());
        Self {
            file,
            reader,
            line: String::new(),
            receipts: HashMap::new(),
            prizes: HashMap::new(),
            endings: BTreeMap::new(),
        }
    }

    pub fn calls(&self) -> usize {
        self.endings.values().sum()
    }

    pub fn effects(&self) -> usize {
        self.receipts.len()
    }

    /// Reads the new lines, and panics at a second run, an over-grant or a wrong replay.
    pub fn audit(&mut self) {
        while self.reader.read_line(&mut self.line).unwrap() > 0 && self.line.ends_with('\n') {
            let line = std::mem::take(&mut self.line);
            let words: Vec<_> = line.split_whitespace().collect();
            match words[..] {
                ["ran", key, receipt] => {
                    self.ran(key, receipt.parse().unwrap());
                    continue;
                }
                ["got", key, receipt] => {
                    assert_eq!(self.receipts.get(key), receipt.parse().ok().as_ref(), "a wrong result for {key}");
                }
                ["failed" | "store" | "in_progress" | "interrupted" | "quota_exceeded" | "invalid_token"] => {}
                _ => panic!("a call ended in {line}"),
            }
            *self.endings.entry(words[0].into()).or_default() += 1;
        }
    }

    fn ran(&mut self, key: &str, receipt: u64) {
        assert!(self.receipts.insert(key.into(), receipt).is_none(), "{key} ran twice");
        if let Some((prize, _)) = key.split_once('/') {
            let granted = self.prizes.entry(prize.into()).or_default();
            *granted += 1;
            assert!(*granted <= PRIZES, "the prize {prize} was over-granted");
        }
    }
}
