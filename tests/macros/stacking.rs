//! Attributes beside each other, and beside `#[instrument]`.

use std::sync::Arc;

use idem_runtime::{Call, idempotent, retryable};
use tracing::{Span, instrument};

use crate::harness::{Fault, flake, run};

#[test]
fn retry_is_outermost_however_the_attributes_are_written() {
    macro_rules! assert_nests {
        ($pay:ident: $(#[$attribute:meta])*) => {{
            $(#[$attribute])*
            async fn $pay(id: u8, runs: &mut Vec<Call>) -> Result<(), Fault> {
                // Each attempt has a claim of its own, so an earlier one's is over.
                assert!(runs.iter().all(Call::lease_lost));
                runs.extend(Call::current());
                flake()
            }
            let mut runs = Vec::new();
            run(async {
                $pay(1, &mut runs).await.unwrap();
                $pay(1, &mut runs).await.unwrap();
            });
            assert_eq!(runs.len(), 2);
        }};
    }
    assert_nests!(above: #[retryable] #[idempotent(key = "{id}", skip(runs))]);
    assert_nests!(below: #[idempotent(key = "{id}", skip(runs))] #[retryable]);
    assert_nests!(conditional: #[idempotent(key = "{id}", skip(runs))] #[cfg_attr(true, idem_runtime::retryable())]);
    assert_nests!(together:
        #[cfg_attr(true, retryable, idempotent(key = "{id}", skip(runs)))]
        #[cfg_attr(false, retryable)]
    );
}

/// The spans that the attempts ran in.
#[derive(Debug, Default)]
struct Spans(std::sync::Mutex<Vec<Span>>);

impl Spans {
    fn note(&self) -> Result<(), Fault> {
        self.0.lock().unwrap().push(Span::current());
        flake()
    }

    #[instrument]
    #[retryable]
    async fn above(self: Arc<Self>, _: u8) -> Result<(), Fault> {
        self.note()
    }

    #[retryable]
    #[instrument]
    async fn below(self: Arc<Self>, _: u8) -> Result<(), Fault> {
        self.note()
    }
}

#[test]
fn instrument_above_spans_each_attempt_and_below_the_whole_call() {
    let _subscriber = tracing::subscriber::set_default(tracing_subscriber::registry());
    let spans = Arc::new(Spans::default());
    run(async {
        spans.clone().above(0).await.unwrap();
        spans.clone().below(0).await.unwrap();
    });
    let spans = spans.0.lock().unwrap();
    assert_ne!(spans[0].id(), spans[1].id());
    assert_eq!(spans[2].id(), spans[3].id());
    for span in &*spans {
        let fields: Vec<_> = span.metadata().unwrap().fields().iter().map(|field| field.name()).collect();
        assert_eq!(fields, ["self"]);
    }
}
