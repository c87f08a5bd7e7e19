//! One fresh key in the store under test.

use std::time::Duration;

use crate::id::CallId;
use crate::key::Fingerprint;
use crate::protocol::{Claim, Settlement, Terms};
use crate::record::{Meaning, Record, State};
use crate::store::{Answer, Store, Write};
use crate::time::Millis;

pub const PATIENCE: Duration = Duration::from_secs(30);

pub struct Probe<'a> {
    pub store: &'a dyn Store,
    pub terms: Terms,
}

impl<'a> Probe<'a> {
    pub fn new(store: &'a dyn Store) -> Self {
        let fingerprint = Fingerprint { operation: rand::random(), payload: rand::random() };
        let (ttl, lease) = (Millis::secs(600), Millis::secs(60));
        Self {
            store,
            terms: Terms {
                id: CallId::random(),
                fingerprint,
                ttl,
                lease,
                token_lifetime: None,
                token_expiry: Millis::ZERO,
            },
        }
    }

    pub async fn send(&self, write: &Write) -> Answer {
        self.store.write(write).within(PATIENCE).await.expect("the store failed a write")
    }

    /// Whether `write` takes place.
    pub async fn lands(&self, write: &Write) -> bool {
        matches!(self.send(write).await, Answer::Written { .. })
    }

    pub async fn read(&self) -> Option<Record> {
        let stored = self.store.read(self.terms.id).within(PATIENCE).await.expect("the store failed a read")?;
        assert!(stored.remaining.is_some(), "a read must tell the time left");
        Some(stored.parse().expect("the store damaged a record"))
    }

    pub async fn record(&self) -> Record {
        self.read().await.expect("the store lost a record")
    }

    /// Claims the key over whatever is there.
    pub async fn claim(&self) -> Claim {
        let claim = self.read().await.map_or_else(|| Claim::first(self.terms), |read| Claim::over(self.terms, &read));
        assert!(self.lands(&claim.take()).await, "the store refused a claim whose condition held");
        claim
    }

    /// How many of `claims`, sent together, win.
    pub async fn race(&self, claims: impl Iterator<Item = Claim>) -> usize {
        let races = claims.map(|claim| async move { self.lands(&claim.take()).await });
        futures_util::future::join_all(races).await.into_iter().filter(|&won| won).count()
    }

    pub async fn assert_held_by(&self, claim: &Claim) {
        let record = self.record().await;
        assert!(matches!(record.meaning(), Meaning::Running(_)), "the key is {:?}", record.meaning());
        assert_eq!(record.header.stamp.owner, claim.owner, "somebody else holds the key");
    }

    pub async fn assert_holds_result(&self, expected: &str) {
        let record = self.record().await;
        let Meaning::Done(bytes) = record.meaning() else { panic!("the key is {:?}", record.meaning()) };
        assert!(crate::codec::decode::<&str>(bytes) == Ok(expected), "the key holds another result");
        assert_eq!(record.header.fingerprint, self.terms.fingerprint);
    }

    /// Waits until the record meets `condition`.
    pub async fn until(&self, condition: impl Fn(Option<Meaning<'_>>) -> bool) {
        for _ in 0..500 {
            if condition(self.read().await.as_ref().map(Record::meaning)) {
                return;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        panic!("the store's clock does not run");
    }
}

pub fn result(text: &str) -> Settlement {
    Settlement::new(State::Done, text, usize::MAX).expect("text always encodes")
}
