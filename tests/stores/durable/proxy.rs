//! A relay on loopback between a store and its server, which can stall or cut what it carries.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, watch};

use super::site::Site;
use super::till::eventually;

pub struct Proxy {
    /// The site's address, by way of the proxy.
    pub address: String,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    opened: AtomicUsize,
    closed: AtomicUsize,
    /// Connections are numbered from zero. Those below this number hold back what is sent.
    stalled_below: watch::Sender<usize>,
    cuts_next_commit: AtomicBool,
    leaves_at_cut: AtomicBool,
    /// Counts down the commits, and the answer to the one that finds 1 is held.
    commits_until_hold: AtomicUsize,
    is_holding: Notify,
    ends_hold: Notify,
    /// Each connection is cut when it is next used.
    is_away: AtomicBool,
    drops_answers: AtomicBool,
}

impl Proxy {
    pub async fn start(site: &Site) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = format!("127.0.0.1:{}", site.server().port());
        let address = site
            .address
            .replace(&server, &listener.local_addr().unwrap().to_string());
        let state = Arc::new(State::default());
        let shared = state.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let number = shared.opened.fetch_add(1, SeqCst);
                let server = TcpStream::connect(&server).await.unwrap();
                let state = shared.clone();
                tokio::spawn(async move {
                    let _ = relay(&state, number, client, server).await;
                    state.closed.fetch_add(1, SeqCst);
                });
            }
        });
        Self { address, state }
    }

    /// How many connections have been made.
    pub fn connections(&self) -> usize {
        self.state.opened.load(SeqCst)
    }

    /// The connections made so far go silent. New ones work, as after a failover.
    pub fn stall(&self) {
        self.state.stalled_below.send_replace(self.connections());
    }

    /// Delivers what was held back, and waits until the server has ended those connections.
    pub async fn deliver_late(&self) {
        let stalled = self.state.stalled_below.send_replace(0);
        let are_closed = async || (self.state.closed.load(SeqCst) >= stalled).then_some(());
        eventually("the end of the stalled connections", are_closed).await;
    }

    /// The next `COMMIT` takes effect, and its connection is cut in place of the answer.
    pub fn cut_next_commit(&self) {
        self.state.cuts_next_commit.store(true, SeqCst);
    }

    /// Like [`Self::cut_next_commit`], and from then on the server cannot be reached.
    pub fn go_away_at_next_commit(&self) {
        self.state.leaves_at_cut.store(true, SeqCst);
        self.cut_next_commit();
    }

    /// After `skipped` others, a `COMMIT` takes effect and its answer is held back.
    pub fn hold_a_commit(&self, skipped: usize) {
        self.state.commits_until_hold.store(skipped + 1, SeqCst);
    }

    pub async fn until_a_commit_is_held(&self) {
        self.state.is_holding.notified().await;
    }

    pub fn cut_the_held_commit(&self) {
        self.state.ends_hold.notify_one();
    }

    /// From now on the server is reached, and never heard.
    pub fn drop_answers(&self) {
        self.state.drops_answers.store(true, SeqCst);
    }

    pub fn come_back(&self) {
        self.state.is_away.store(false, SeqCst);
    }
}

async fn relay(
    state: &State,
    number: usize,
    mut client: TcpStream,
    mut server: TcpStream,
) -> io::Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let mut stalled_below = state.stalled_below.subscribe();
    let mut request = vec![0; 65536];
    let mut answer = vec![0; 65536];
    loop {
        tokio::select! {
            length = client.read(&mut request) => {
                stalled_below.wait_for(|below| number >= *below).await.unwrap();
                match length {
                    _ if state.is_away.load(SeqCst) => break,
                    Ok(length @ 1..) => server.write_all(&request[..length]).await?,
                    _ => break,
                }
            }
            length = server.read(&mut answer) => {
                let answer = &answer[..length?];
                let is_commit = answer.windows(7).any(|tag| tag == b"COMMIT\0");
                if is_commit && state.cuts_next_commit.swap(false, SeqCst) {
                    state.is_away.fetch_or(state.leaves_at_cut.swap(false, SeqCst), SeqCst);
                    return Ok(());
                }
                let countdown = &state.commits_until_hold;
                if is_commit && countdown.fetch_update(SeqCst, SeqCst, |n| n.checked_sub(1)) == Ok(1) {
                    state.is_holding.notify_one();
                    state.ends_hold.notified().await;
                    return Ok(());
                }
                if answer.is_empty() {
                    return Ok(());
                }
                if !state.drops_answers.load(SeqCst) {
                    let _ = client.write_all(answer).await;
                }
            }
        }
    }
    server.shutdown().await?;
    server.read_to_end(&mut answer).await?;
    Ok(())
}
