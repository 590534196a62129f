//! The engine's calls to an anchor that the tenant keeps.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use veilrag::Zeroizing;
use veilrag::parts::vault::{Anchor, AnchorError, AnchorState};

/// Every message has this length, so that none needs one of its own.
const MESSAGE_BYTES: usize = 256;
/// Above the slowest pace, and a tenant's own patience with its database.
const REPLY_TIME: Duration = Duration::from_mins(2);

#[derive(Serialize, Deserialize)]
enum Call {
    Load,
    Swap(AnchorState),
}

/// The cause of a failure stays with the tenant.
#[derive(Serialize, Deserialize)]
enum Reply {
    Done(Option<AnchorState>),
    Moved,
    Lost,
    Failed,
}

/// The engine's end. Its calls block, so they must not come from a runtime's own thread.
pub(crate) struct TenantsAnchor {
    /// It is taken for each call, and is not put back after a failure.
    lane: Mutex<Option<DuplexStream>>,
    runtime: Handle,
}

impl TenantsAnchor {
    pub(crate) fn new(lane: DuplexStream) -> Self {
        Self { lane: Mutex::new(Some(lane)), runtime: Handle::current() }
    }

    fn call(&self, call: &Call) -> Result<Option<AnchorState>, AnchorError> {
        let exchange = async {
            let mut place = self.lane.lock().await;
            let mut lane = place.take()?;
            write(&mut lane, call).await.ok()?;
            let reply = tokio::time::timeout(REPLY_TIME, read(&mut lane)).await.ok()?.ok()?;
            *place = Some(lane);
            Some(reply)
        };
        match self.runtime.block_on(exchange) {
            Some(Reply::Done(state)) => Ok(state),
            Some(Reply::Moved) => Err(AnchorError::Moved),
            Some(Reply::Lost) => Err(AnchorError::Lost),
            Some(Reply::Failed) => {
                Err(io::Error::other("see the output of `veilrag connect`").into())
            }
            None => Err(io::Error::other("the session has ended").into()),
        }
    }
}

impl Anchor for TenantsAnchor {
    fn load(&self) -> Result<Option<AnchorState>, AnchorError> {
        self.call(&Call::Load)
    }

    fn swap(&self, next: &AnchorState) -> Result<(), AnchorError> {
        self.call(&Call::Swap(next.clone())).map(drop)
    }
}

/// The tenant's end, which answers until the lane closes.
pub(crate) async fn keep(
    mut lane: DuplexStream,
    anchor: Arc<dyn Anchor>,
    complain: impl Fn(&str),
) -> io::Result<()> {
    loop {
        let (call, anchor) = (read(&mut lane).await?, anchor.clone());
        let answer = move || match call {
            Call::Load => anchor.load(),
            Call::Swap(next) => anchor.swap(&next).map(|()| None),
        };
        let reply = match tokio::task::spawn_blocking(answer).await? {
            Ok(state) => Reply::Done(state),
            Err(AnchorError::Moved) => Reply::Moved,
            Err(AnchorError::Lost) => Reply::Lost,
            Err(other) => {
                complain(&other.to_string());
                Reply::Failed
            }
        };
        write(&mut lane, &reply).await?;
    }
}

async fn write(lane: &mut DuplexStream, message: &(impl Serialize + Sync)) -> io::Result<()> {
    let mut bytes = Zeroizing::new([0; MESSAGE_BYTES]);
    postcard::to_slice(message, &mut *bytes).expect("a state takes about half of it");
    lane.write_all(&*bytes).await
}

async fn read<T: DeserializeOwned>(lane: &mut DuplexStream) -> io::Result<T> {
    let mut bytes = Zeroizing::new([0; MESSAGE_BYTES]);
    lane.read_exact(&mut *bytes).await?;
    postcard::from_bytes(&*bytes).map_err(io::Error::other)
}
