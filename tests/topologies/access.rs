//! Certificates, passwords and rights.

use std::os::unix::fs::PermissionsExt;

use sqlx::{Connection, Executor};
use support::{Certificates, Database, Replicated, Server};

use crate::rig::*;

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_certificate_from_another_ca_or_for_another_host_is_refused_for_good() {
    let (server, stranger) = (Redis::over(Tls, &[]), Certificates::generate());
    let bare = format!("rediss://127.0.0.1:{}", server.public_port);
    for url in [format!("{bare}?ca={}", stranger.ca), server.url().replace("127.0.0.1", "localhost"), bare] {
        assert_refused(patient().connect(url).await, Store, false, "certificate");
    }
    assert_mishaps_go_unnoticed(&Shop::at(&server.url()).await, &[&server]).await;
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_server_that_asks_for_a_clients_certificate_gets_it() {
    let server = Redis::over(Tls, &["--tls-auth-clients", "yes"]);
    let Certificates { cert, key, .. } = Certificates::shared();
    assert_refused(patient().connect(server.url()).await, Store, true, "cannot connect");
    assert_eq!(Shop::at(&format!("{}&cert={cert}&key={key}", server.url())).await.pay(1).await.unwrap(), 1);
}

#[test]
fn the_manual_gives_the_rules_that_are_tested() {
    for rule in [acl::RECORDS, acl::CLUSTER, acl::SENTINEL] {
        assert!(include_str!("../../docs/stores.md").contains(&format!("{rule}\n")), "{rule}");
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn the_acl_rule_has_nothing_to_spare() {
    let servers = Replicated::start(Plain, 1, &[]);
    let (primary, url) = (&servers.primary, acl::log_in(&servers.primary.url()));
    // `PEXPIRE` is for a full server, and for steps that arrive twice.
    for right in acl::RECORDS.split(' ').filter(|&right| right != "+pexpire") {
        primary.add_user(&acl::RECORDS.split(' ').filter(|&other| other != right).collect::<Vec<_>>().join(" "));
        primary.run::<()>(&["SCRIPT", "FLUSH"]);
        let work = async {
            let idem = patient().namespace(right).connect(&url).await?;
            let (shop, token) = (Shop::on(idem.clone()), idem.issue_token(()).await?.to_string());
            shop.submit(1, &token).await?;
            shop.win(2).await
        };
        assert!(work.await.is_err(), "it works without {right}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_is_reached_over_verified_tls() {
    // The server may run as another user, and takes a key that only its owner can read.
    let (files, directory) = (Certificates::shared(), tempfile::tempdir().unwrap());
    std::fs::set_permissions(&directory, PermissionsExt::from_mode(0o755)).unwrap();
    let [cert, key] = [("cert", &files.cert), ("key", &files.key)].map(|(name, original)| {
        let copy = directory.path().join(name);
        std::fs::copy(original, &copy).unwrap();
        std::process::Command::new("chown").arg("nobody").arg(&copy).output().unwrap();
        format!("--ssl_{name}_file={}", copy.display())
    });
    let server = Server::postgres(&["--ssl=on", "--fsync=off", &cert, &key]);
    let url = server.postgres_schema().await.url + "&sslmode=verify-full";
    assert!(patient().connect(&url).await.unwrap_err().to_string().contains("certificate"));
    assert_eq!(Shop::at(&format!("{url}&sslrootcert={}", files.ca)).await.pay(1).await.unwrap(), 1);
}

/// MySQL takes a user's first password only over an encrypted channel.
#[tokio::test]
#[ignore = "needs MariaDB"]
async fn mysql_lets_in_a_user_with_a_password() {
    let database = Database::mysql().await;
    let user = "CREATE USER shop@'127.0.0.1' IDENTIFIED BY 'hunter2'; \
                GRANT CREATE, SELECT, INSERT, UPDATE, DELETE ON * TO shop@'127.0.0.1'";
    sqlx::MySqlConnection::connect(&database.url).await.unwrap().execute(user).await.unwrap();
    assert_refused(patient().connect(database.url.replace("root", "shop:hunter22")).await, Store, false, "denied");
    let idem = patient().connect(database.url.replace("root", "shop:hunter2")).await.unwrap();
    assert_eq!(Shop::on(idem).pay(1).await.unwrap(), 1);
}
