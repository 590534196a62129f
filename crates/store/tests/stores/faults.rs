//! What every remote back end must do when the network or its server misbehaves.

use std::time::Duration;

use veilrag_relay::Fault;
use veilrag_store::{ConnectOptions, Error, Gather, Location, Store, Token};

use crate::rig::{Protocol, Remote, Rig, area, fill, filling, impatient, options};

/// Far above any reply that these tests ask for, and above the system's socket buffers.
const BOUND_BYTES: u64 = 48 << 20;

pub fn a_lost_request_or_reply_is_sent_again_as_it_was(rig: &Rig) {
    let Remote { relay, protocol, .. } = rig.remote();
    let (store, (reads, writes)) = (rig.connect(&hasty()), protocol.words());
    fill(&*store, "tree", 0, 0).unwrap();
    relay.record();
    let faults = [Fault::DropRequest, Fault::CutReply(0), Fault::CutReply(9), Fault::Hold];
    for (version, fault) in (1..).zip(faults) {
        relay.strike(writes, fault.clone());
        fill(&*store, "tree", version, version.into()).unwrap();

        relay.take_traffic();
        relay.strike(reads, fault.clone());
        let slots = Gather { area: &area("tree"), slots: &[(0, 1)], groups: &[1] };
        assert_eq!(store.gather(&[slots]).unwrap(), [[version; 2]], "{fault:?}");
        assert_eq!(relay.take_unstruck(), 0);

        let mut asked = relay.take_traffic().requests;
        asked.retain(|request| String::from_utf8_lossy(request).contains(reads));
        // A request that is cut short may not have been sent whole.
        assert!(asked.len() >= 2 && asked[1].starts_with(&asked[0]), "{fault:?}");
    }
}

pub fn a_write_that_arrives_late_changes_nothing(rig: &Rig) {
    let (Remote { relay, protocol, .. }, store) = (rig.remote(), rig.connect(&hasty()));
    fill(&*store, "tree", 0, 0).unwrap();
    relay.strike(protocol.words().1, Fault::Hold);
    fill(&*store, "tree", 1, 1).unwrap();
    fill(&*store, "tree", 3, 3).unwrap();
    assert_eq!(relay.take_unstruck(), 0);
    relay.deliver_held();
    assert_eq!(filling(&*store, "tree").unwrap(), 3);
}

pub fn throttling_is_waited_out(rig: &Rig) {
    let Remote { relay, protocol, .. } = rig.remote();
    let refusals = match protocol {
        Protocol::Postgres => ["53300", "40001", "57P01"].map(|code| postgres_error(code, "later")),
        _ => ["429 Too Many\r\nretry-after: 1", "503 Slow Down", "502 Bad Gateway"]
            .map(|status| http(status, "")),
    };
    refusals.into_iter().for_each(|it| relay.strike(protocol.words().1, Fault::Forge(it, vec![])));
    fill(&*rig.store, "tree", 5, 0).unwrap();
    assert_eq!((relay.take_unstruck(), filling(&*rig.store, "tree").unwrap()), (0, 5));
}

pub fn an_outage_ends_in_an_error_and_loses_nothing(rig: &Rig) {
    let Remote { relay, protocol, .. } = rig.remote();
    let store = rig.connect(&ConnectOptions { patience: Duration::from_millis(200), ..options() });
    fill(&*store, "tree", 5, 0).unwrap();
    (0..1000).for_each(|_| relay.strike(protocol.words().0, Fault::DropRequest));
    assert!(matches!(filling(&*store, "tree"), Err(Error::Unavailable { .. })));
    assert!((980..999).contains(&relay.take_unstruck()), "it tries again, with pauses");
    assert_eq!(filling(&*store, "tree").unwrap(), 5);
}

pub fn a_senseless_or_endless_reply_is_refused_after_a_bounded_read(rig: &Rig) {
    let Remote { relay, protocol, .. } = rig.remote();
    fill(&*rig.store, "tree", 5, 0).unwrap();
    let calls: [&dyn Fn(&dyn Store) -> _; 3] =
        [&|store| filling(store, "tree").map(drop), &|store| store.list("t").map(drop), &|store| {
            store.size("tree").map(drop)
        }];
    for (start, again) in protocol.senseless_replies() {
        for call in calls {
            let store = rig.connect(&impatient());
            relay.take_traffic();
            relay.strike(protocol.words().0, Fault::Forge(start.clone(), again.clone()));
            let shown = String::from_utf8_lossy(&start);
            assert!(call(&*store).is_err(), "{shown}");
            assert!(relay.take_traffic().received < BOUND_BYTES, "{shown}");
            assert_eq!((relay.take_unstruck(), filling(&*store, "tree").unwrap()), (0, 5));
        }
    }
}

pub fn no_error_shows_a_credential(rig: &Rig) {
    let Remote { relay, protocol, credential, url } = rig.remote();
    let echo = format!("\x1b[2J<Code>{credential}</Code>");
    let replies = match protocol {
        Protocol::Postgres => vec![postgres_error("XX000", &echo)],
        _ => {
            ["400 Bad", "403 No", "410 Gone", "500 Oops", "200 OK"].map(|it| http(it, &echo)).into()
        }
    };
    let mut messages = vec![format!("{:?}", url.parse::<Location>())];
    for reply in replies {
        let store = rig.connect(&impatient());
        relay.strike(protocol.words().0, Fault::Forge(reply, vec![]));
        messages.push(filling(&*store, "tree").unwrap_err().to_string());
    }

    let wrong = format!("{credential}x");
    let options = ConnectOptions { token: Some(Token::new(&wrong)), ..options() };
    let refused = url.replace(credential, &wrong).parse::<Location>().unwrap().create(&options);
    let Err(refused @ Error::Refused { .. }) = refused else { panic!("it was not refused") };
    assert!(["token", "password", "credentials"].iter().any(|it| refused.to_string().contains(it)));
    messages.push(refused.to_string());
    for message in messages {
        assert!(!message.contains(credential) && !message.contains('\x1b'), "{message}");
    }
}

fn hasty() -> ConnectOptions {
    ConnectOptions { timeout: Duration::from_secs(2), ..options() }
}

impl Protocol {
    /// What a request to read has in its first packet, and one to write.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Server => ("POST /", "POST /"),
            Self::Postgres => ("SELECT", "INSERT"),
            Self::S3 => ("GET /", "PUT /"),
        }
    }

    /// Each is a start, and what follows it for ever.
    fn senseless_replies(self) -> Vec<(Vec<u8>, Vec<u8>)> {
        let noise = vec![b'7'; 1 << 16];
        if self == Self::Postgres {
            let row = message(b'D', &[&[0, 1, 0, 0, 0, 4][..], b"abcd"].concat());
            let column =
                [&[0, 1, b'x', 0][..], &[0; 6], &[0, 0, 0, 17], &[255; 6], &[0, 1]].concat();
            let described = [
                message(b'1', b""),
                message(b'2', b""),
                message(b't', &[0, 0]),
                message(b'T', &column),
            ];
            return vec![
                (b"D\x7f\xff\xff\xf0".to_vec(), noise),
                (described.concat(), row.repeat(4000)),
                (Vec::new(), message(b'N', b"SNOTICE\0C00000\0Mhello\0\0").repeat(2000)),
                (b"?\0\0\0\x01".to_vec(), Vec::new()),
            ];
        }
        let head = |rest: &str| {
            let own = "content-type: application/vnd.veilrag.store";
            format!("HTTP/1.1 {rest}\r\n{own}\r\n\r\n").into_bytes()
        };
        let chunk = [b"10000\r\n", &noise[..], b"\r\n"].concat();
        vec![
            (head("200 OK\r\ncontent-length: 99999999999"), noise.clone()),
            (head("200 OK\r\ntransfer-encoding: chunked"), chunk.clone()),
            (head("403 No\r\ntransfer-encoding: chunked"), chunk),
            (b"HTTP/1.1 200 OK\r\nx: ".to_vec(), noise),
            (http("200 OK", "\u{1}?"), Vec::new()),
            (http("307 Elsewhere\r\nlocation: /", ""), Vec::new()),
            (b"SSH-2.0-hello\r\n".to_vec(), Vec::new()),
        ]
    }
}

fn http(status: &str, body: &str) -> Vec<u8> {
    let head = "connection: close\r\ncontent-type: application/vnd.veilrag.store";
    format!("HTTP/1.1 {status}\r\n{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).into()
}

fn message(tag: u8, body: &[u8]) -> Vec<u8> {
    [&[tag][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat()
}

fn postgres_error(code: &str, words: &str) -> Vec<u8> {
    [message(b'E', format!("SERROR\0C{code}\0M{words}\0\0").as_bytes()), message(b'Z', b"I")]
        .concat()
}
