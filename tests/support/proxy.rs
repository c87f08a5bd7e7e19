//! A TCP relay whose connections can be cut.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicUsize, Ordering::SeqCst};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::task::JoinHandle;

/// Stands between a client and a server on loopback.
pub struct Proxy {
    /// The port for the client to connect to.
    pub port: u16,
    state: Arc<State>,
    listener: JoinHandle<()>,
}

#[derive(Default)]
struct State {
    target: AtomicU16,
    cut: Notify,
    loses_reply: AtomicBool,
    round_trips: AtomicUsize,
}

impl Proxy {
    /// Starts relaying to the port `target`.
    pub async fn to(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let state = Arc::new(State { target: target.into(), ..State::default() });
        let (port, shared) = (listener.local_addr().unwrap().port(), state.clone());
        let listener = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, shared.clone()));
            }
        });
        Self { port, state, listener }
    }

    /// Sends new connections to another port.
    pub fn retarget(&self, target: u16) {
        self.state.target.store(target, SeqCst);
    }

    /// Closes every open connection.
    pub fn cut(&self) {
        self.state.cut.notify_waiters();
    }

    /// Closes the connection on which the server next replies, instead of passing that reply on.
    pub fn lose_next_reply(&self) {
        self.state.loses_reply.store(true, SeqCst);
    }

    /// How often a reply has followed a request.
    pub fn round_trips(&self) -> usize {
        self.state.round_trips.load(SeqCst)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.listener.abort();
        self.cut();
    }
}

async fn relay(mut client: TcpStream, state: Arc<State>) -> std::io::Result<()> {
    let mut cut = std::pin::pin!(state.cut.notified());
    let mut server = TcpStream::connect(("127.0.0.1", state.target.load(SeqCst))).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut request, mut reply, mut asked) = (Vec::with_capacity(1 << 16), Vec::with_capacity(1 << 16), false);
    loop {
        tokio::select! {
            () = &mut cut => return Ok(()),
            read = client.read_buf(&mut request) => {
                if read? == 0 {
                    return Ok(());
                }
                asked = true;
                server.write_all(&request).await?;
                request.clear();
            }
            read = server.read_buf(&mut reply) => {
                if read? == 0 || state.loses_reply.swap(false, SeqCst) {
                    return Ok(());
                }
                state.round_trips.fetch_add(std::mem::take(&mut asked).into(), SeqCst);
                client.write_all(&reply).await?;
                reply.clear();
            }
        }
    }
}
