//! The peers' connections to Redis: no delay in TCP, no timer for each command, and room for every task's command.

use redis::aio::{ConnectionManager, ConnectionManagerConfig, MultiplexedConnection};
use redis::io::tcp::TcpSettings;
use redis::{AsyncConnectionConfig, Client, IntoConnectionInfo};

const QUEUE: usize = 1024;

pub async fn multiplexed(url: &str) -> MultiplexedConnection {
    let config = AsyncConnectionConfig::new().set_response_timeout(None).set_pipeline_buffer_size(QUEUE);
    client(url).get_multiplexed_async_connection_with_config(&config).await.unwrap()
}

pub async fn managed(url: &str) -> ConnectionManager {
    let config = ConnectionManagerConfig::new().set_response_timeout(None).set_pipeline_buffer_size(QUEUE);
    client(url).get_connection_manager_with_config(config).await.unwrap()
}

fn client(url: &str) -> Client {
    let info = url.into_connection_info().unwrap();
    Client::open(info.set_tcp_settings(TcpSettings::default().set_nodelay(true))).unwrap()
}
