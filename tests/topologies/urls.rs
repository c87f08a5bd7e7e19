//! A URL that cannot work is refused before anything is sent, and its password is not shown.

use crate::rig::*;

#[tokio::test]
async fn a_flawed_url_is_a_config_error() {
    let (host, not_pem) = (format!("127.0.0.1:{}", support::free_port()), file!());
    for (url, cause) in [
        (format!("redis+ring://:hunter2@{host}"), "unknown scheme"),
        (format!("rediss+unix://:hunter2@{host}"), "unknown scheme"),
        (format!("redis+cluster::hunter2@{host}"), "`//`"),
        ("redis+cluster://".into(), "host"),
        (format!("redis+cluster://:hunter2@{host},"), "host"),
        (format!("redis+cluster://:hunter2@{host},127.0.0.1:99999"), "port"),
        (format!("redis+cluster://:hunter2/@{host},{host}"), "percent-encoded"),
        (format!("redis+cluster://:a@{host}/hunter2@{host}"), "percent-encoded"),
        (format!("redis+sentinel://:hunter2@{host},{host}"), "service"),
        (format!("redis+sentinel://:hunter2@{host}/shop/first"), "database"),
        (format!("redis+sentinel://{host}/shop?sentinel_pasword=hunter2"), "unknown parameter"),
        (format!("redis://:hunter2@{host}?ca={not_pem}"), "unknown parameter"),
        (format!("rediss://:hunter2@{host}#insecure"), "`#`"),
        (format!("rediss://:hunter2@{host}?ca=no-such-file"), "cannot read the file that `ca` names"),
        (format!("rediss+cluster://:hunter2@{host}?ca={not_pem}"), "no PEM certificate"),
        (format!("rediss+sentinel://:hunter2@{host}/shop?key={not_pem}"), "both `cert` and `key`"),
    ] {
        assert_refused(patient().connect(url).await, Config, false, cause);
    }
}

#[tokio::test]
async fn a_host_that_cannot_be_reached_is_named() {
    let host = format!("127.0.0.1:{}", support::free_port());
    for (scheme, path) in [("rediss", ""), ("redis+cluster", ""), ("VALKEYS+Sentinel", "/shop")] {
        assert_refused(patient().connect(format!("{scheme}://:hunter2@{host}{path}")).await, Store, true, &host);
    }
}
