//! The `metrics` feature.

use metrics_util::debugging::{DebugValue, DebuggingRecorder};

use crate::rig::*;

#[idempotent(name = "ship", key = "{id}")]
async fn ship(id: u32, weight: u32) -> Result<u32, Error> {
    Ok(weight)
}

#[tokio::test]
async fn outcomes_are_counted_and_steps_timed_by_operation() {
    let recorder = DebuggingRecorder::new();
    let _installed = metrics::set_default_local_recorder(&recorder);
    let node = Backend::memory().await.node().once(Step::Complete, Fault::DelayReply(ms(20)));
    for weight in [1, 1, 1, 2] {
        _ = node.run(ship(7, weight)).await;
    }
    let describe = |(key, _, _, value): (metrics_util::CompositeKey, _, _, DebugValue)| {
        let labels: Vec<_> = key.key().labels().map(metrics::Label::value).collect();
        let count = match value {
            DebugValue::Counter(count) => count.to_string(),
            DebugValue::Histogram(times) if labels[1] == "complete" => format!("slow: {}", times[0].0 >= 0.02),
            DebugValue::Histogram(times) => times.len().to_string(),
            DebugValue::Gauge(_) => panic!("idem has no gauge"),
        };
        format!("{} {} {count}", key.key().name(), labels.join(" "))
    };
    let mut seen: Vec<_> = recorder.snapshotter().snapshot().into_vec().into_iter().map(describe).collect();
    seen.sort();
    let expected = [
        "idem_decisions_total ship claimed 1",
        "idem_decisions_total ship completed 1",
        "idem_decisions_total ship payload_mismatch 1",
        "idem_decisions_total ship replayed 2",
        "idem_store_step_seconds ship claim 4",
        "idem_store_step_seconds ship complete slow: true",
    ];
    assert_eq!(seen, expected);
}
