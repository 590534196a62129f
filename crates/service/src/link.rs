//! Two lanes over one stream, in frames that can be made to show nothing.
//!
//! A frame is three lengths as `u16`, a flag that the data lane has ended, the anchor lane's
//! bytes, the data lane's, and padding. The anchor goes first, so no upload can delay a commit.

use std::io;
use std::time::Duration;

use futures::FutureExt;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream, duplex, split};
use tokio::task::JoinHandle;
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

const HEADER_BYTES: usize = 7;
const LANE_BYTES: usize = 256 << 10;
/// The frames of each side. A service's fill one TLS record.
pub(crate) const TENANT_FRAME_BYTES: usize = 8 << 10;
pub(crate) const SERVICE_FRAME_BYTES: usize = 16 << 10;
/// A transaction calls the anchor twice, and each call waits for a frame each way.
const FRAMES_IN_A_PERIOD: u32 = 10;
const HEARTBEAT: Duration = Duration::from_secs(2);
const MAX_SILENCE: Duration = Duration::from_secs(20);
pub(crate) const REQUESTS_AT_ONCE: u32 = 64;

/// The time between a session's transactions. Its link sends ten frames each way in that time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub struct Pace(u32);

/// A running link. Dropping it closes the stream.
pub(crate) struct Link(JoinHandle<()>);

pub(crate) struct Lanes {
    pub(crate) anchor: DuplexStream,
    pub(crate) data: DuplexStream,
}

impl Pace {
    /// As a time.
    pub fn period(self) -> Duration {
        Duration::from_millis(self.0.into())
    }
}

impl Default for Pace {
    fn default() -> Self {
        Self(500)
    }
}

/// From milliseconds.
impl TryFrom<u32> for Pace {
    type Error = &'static str;

    fn try_from(milliseconds: u32) -> Result<Self, Self::Error> {
        let is_valid = (100..=60_000).contains(&milliseconds);
        is_valid.then_some(Self(milliseconds)).ok_or("a pace is from 100 to 60,000 milliseconds")
    }
}

impl From<Pace> for u32 {
    fn from(pace: Pace) -> Self {
        pace.0
    }
}

impl Link {
    pub(crate) fn start(
        stream: impl AsyncRead + AsyncWrite + Send + 'static,
        pace: Option<Pace>,
        frame_bytes: usize,
    ) -> (Self, Lanes) {
        let [(anchor, inner_anchor), (data, inner_data)] = [(); 2].map(|()| duplex(LANE_BYTES));
        let [(anchor_out, anchor_in), (data_out, data_in)] = [inner_anchor, inner_data].map(split);
        let (reader, writer) = split(stream);
        let task = tokio::spawn(async move {
            tokio::select! {
                _ = send(writer, [anchor_out, data_out], pace, frame_bytes) => {}
                _ = receive(reader, [anchor_in, data_in]) => {}
            }
        });
        (Self(task), Lanes { anchor, data })
    }

    /// Waits until the other side has closed it or fallen silent.
    pub(crate) async fn ended(&mut self) {
        if !self.0.is_finished() {
            let _ = (&mut self.0).await;
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// HTTP/2's windows on the data lane, for each stream and for all. A stream that is not being read
/// must not use up the others' room, and on a paced link an upload must not queue far ahead.
pub(crate) fn windows(pace: Option<Pace>) -> [u32; 2] {
    let each = if pace.is_some() { 64 << 10 } else { 256 << 10 };
    [each, each * (REQUESTS_AT_ONCE + 1)]
}

async fn send(
    mut writer: impl AsyncWrite + Unpin,
    [mut anchor, mut data]: [impl AsyncRead + Unpin; 2],
    pace: Option<Pace>,
    frame_bytes: usize,
) -> io::Result<()> {
    let mut ticks = pace.map(|pace| interval(pace.period() / FRAMES_IN_A_PERIOD));
    ticks.iter_mut().for_each(|ticks| ticks.set_missed_tick_behavior(MissedTickBehavior::Skip));
    let (mut frame, mut has_ended) = (vec![0; frame_bytes], [false; 2]);
    let mut spare = vec![0; frame_bytes - HEADER_BYTES];
    loop {
        let (header, room) = frame.split_at_mut(HEADER_BYTES);
        let reads = if let Some(ticks) = &mut ticks {
            ticks.tick().await;
            room.fill(0);
            let first = anchor.read(&mut room[..frame_bytes / 2]).now_or_never().transpose()?;
            [first, data.read(&mut room[first.unwrap_or(0)..]).now_or_never().transpose()?]
        } else {
            tokio::select! {
                biased;
                read = anchor.read(&mut spare), if !has_ended[0] => {
                    let length = read?;
                    room[..length].copy_from_slice(&spare[..length]);
                    [Some(length), None]
                }
                read = data.read(room), if !has_ended[1] => [None, Some(read?)],
                () = sleep(HEARTBEAT) => [None; 2],
            }
        };
        has_ended = [0, 1].map(|lane| has_ended[lane] || reads[lane] == Some(0));
        let [first, second] = reads.map(|read| read.unwrap_or(0));
        let padding = if pace.is_some() { room.len() - first - second } else { 0 };
        header[..6].copy_from_slice(
            [first, second, padding].map(|it| (it as u16).to_le_bytes()).as_flattened(),
        );
        header[6] = has_ended[1].into();
        writer.write_all(&frame[..HEADER_BYTES + first + second + padding]).await?;
        writer.flush().await?;
    }
}

async fn receive(
    mut reader: impl AsyncRead + Unpin,
    [mut anchor, mut data]: [impl AsyncWrite + Unpin; 2],
) -> io::Result<()> {
    let mut body = vec![0; SERVICE_FRAME_BYTES];
    loop {
        let frame = async {
            let mut header = [0; HEADER_BYTES];
            reader.read_exact(&mut header).await?;
            let [first, second, padding] =
                [0, 2, 4].map(|at| usize::from(u16::from_le_bytes([header[at], header[at + 1]])));
            let body =
                body.get_mut(..first + second + padding).ok_or(io::ErrorKind::InvalidData)?;
            reader.read_exact(body).await?;
            // Whoever has let go of a lane wants no more of it, and may still need the other.
            let _ = anchor.write_all(&body[..first]).await;
            let _ = data.write_all(&body[first..first + second]).await;
            if header[6] == 0 { Ok(()) } else { data.shutdown().await }
        };
        timeout(MAX_SILENCE, frame).await??;
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    /// When each piece that an onlooker sees arrives, and how long it is.
    async fn watch(pace: Option<Pace>, sent_bytes: usize) -> Vec<(Duration, usize)> {
        let ((near, mut wire), started) = (duplex(1 << 20), Instant::now());
        let (_link, mut lanes) = Link::start(near, pace, TENANT_FRAME_BYTES);
        lanes.data.write_all(&vec![7; sent_bytes]).await.unwrap();
        lanes.anchor.write_all(&vec![8; sent_bytes / 100]).await.unwrap();
        let (mut seen, mut buffer) = (Vec::new(), vec![0; 1 << 20]);
        while started.elapsed() < Duration::from_secs(3) {
            let length = wire.read(&mut buffer).await.unwrap();
            seen.push((started.elapsed(), length));
        }
        seen
    }

    #[tokio::test(start_paused = true)]
    async fn a_paced_link_is_the_same_idle_or_busy_and_an_unpaced_one_is_not() {
        let idle = watch(Some(Pace::default()), 0).await;
        assert_eq!((idle.len(), idle[1]), (61, (Duration::from_millis(50), TENANT_FRAME_BYTES)));
        assert_eq!(watch(Some(Pace::default()), 200_000).await, idle);
        assert_ne!(watch(None, 200_000).await, watch(None, 0).await);
    }

    #[tokio::test(start_paused = true)]
    async fn the_anchor_overtakes_data_and_outlives_it() {
        for pace in [None, Some(Pace::default())] {
            let ((near, far), bytes) =
                (duplex(1 << 16), Vec::from_iter((0..200_000).map(|it: u32| it as u8)));
            let (_near, mut ours) = Link::start(near, pace, TENANT_FRAME_BYTES);
            let (_far, mut theirs) = Link::start(far, pace, SERVICE_FRAME_BYTES);
            let (started, mut received) = (Instant::now(), Vec::new());
            ours.data.write_all(&bytes).await.unwrap();
            ours.anchor.write_u8(1).await.unwrap();
            assert_eq!(theirs.anchor.read_u8().await.unwrap(), 1);
            assert!(started.elapsed() <= Duration::from_millis(50));
            drop(ours.data);
            theirs.data.read_to_end(&mut received).await.unwrap();
            assert!(received == bytes);
            theirs.anchor.write_u8(2).await.unwrap();
            assert_eq!(ours.anchor.read_u8().await.unwrap(), 2);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn silence_or_an_oversized_frame_ends_it() {
        for (bytes, life) in [(&[][..], MAX_SILENCE), (&[255; HEADER_BYTES], Duration::ZERO)] {
            let ((near, mut wire), started) = (duplex(1 << 20), Instant::now());
            let (mut link, _lanes) = Link::start(near, None, TENANT_FRAME_BYTES);
            wire.write_all(bytes).await.unwrap();
            link.ended().await;
            assert_eq!(started.elapsed(), life);
        }
    }
}
