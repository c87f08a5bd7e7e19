//! The conformance suite, on every store.

mod memory {
    idem_runtime::conformance_tests!(idem_runtime::store::MemoryStore::default());
}

mod redis {
    idem_runtime::conformance_tests!(#[ignore = "needs Redis"] with {
        let server = support::Redis::start();
        (idem_runtime::store::RedisOptions::default().connect(&server.url()).await.unwrap(), server)
    });
}
