//! Real processes on one database.

use crate::rig::*;

on_databases!(workers_that_are_killed_at_random_apply_each_of_a_thousand_messages_once);
async fn workers_that_are_killed_at_random_apply_each_of_a_thousand_messages_once<C: Db>(shop: &Shop<C>) {
    // The 24 that are killed apply at most 40 each, so there is always work to interrupt.
    let replica = async || {
        for _ in 0..8 {
            let mut worker = Worker::start(&["consume", &shop.url, "1000", "40"]);
            worker.ready().await;
            sleep(ms(fastrand::u64(..40))).await;
            worker.kill().await;
        }
    };
    join!(replica(), replica(), replica());
    assert!((24..1000).contains(&shop.rows().await.0));

    let last = || Worker::start(&["consume", &shop.url, "1000", "1000"]).finish();
    for lines in <[_; 2]>::from(join!(last(), last())) {
        assert_eq!(lines.last().unwrap(), "done");
    }
    assert_eq!(shop.rows().await, (1000, 1000));
    assert_eq!(shop.number("SELECT count(DISTINCT item) FROM effects").await, 1000);
    assert_eq!(shop.order(1).await[0], 1000);
}

on_databases!(ten_processes_can_migrate_at_once);
async fn ten_processes_can_migrate_at_once<C: Db>(shop: &Shop<C>) {
    // A new SQLite file also has its journal mode to change.
    let new_file = support::Database::sqlite().await;
    let url = if shop.kind == Kind::Sqlite { &new_file.url } else { &shop.url };
    shop.run("DROP TABLE idem_records").await;
    let mut workers = [(); 10].map(|()| Worker::start(&["migrate", url]));
    join_all(workers.iter_mut().map(Worker::ready)).await;
    assert_eq!(join_all(workers.map(Worker::finish)).await.concat(), ["Ok(())"; 10]);
    assert_eq!(C::connect(url).await.unwrap().number("SELECT count(*) FROM idem_records").await.unwrap(), 0);
}
