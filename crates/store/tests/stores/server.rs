//! The `veilrag-store` command: its tokens, its limits, its TLS and its restarts.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::sync::{Arc, Barrier};

use veilrag_store::wire::{Call, Cells, Checked, Malformed};
use veilrag_store::{Area, ConnectOptions, Error, Gather, Put, Token};

use crate::rig::{
    ServerProcess, TOKEN, area, assert_says, command, fill, filling, impatient, options,
};

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// The reply to a request that is written by hand.
fn ask(server: &ServerProcess, head: &str, body: &[u8]) -> String {
    let mut socket = TcpStream::connect(server.address()).unwrap();
    write!(socket, "{head}\r\nhost: x\r\nconnection: close\r\n\r\n").unwrap();
    socket.write_all(body).unwrap();
    let mut reply = Vec::new();
    let _ = socket.read_to_end(&mut reply);
    String::from_utf8_lossy(&reply).into_owned()
}

fn post(server: &ServerProcess, length: usize, body: &[u8]) -> String {
    let head = format!("POST /v1/call HTTP/1.1\r\nauthorization: bearer {TOKEN}");
    ask(server, &format!("{head}\r\ncontent-length: {length}"), body)
}

fn issue(file: &Path, arguments: &[&str]) -> ConnectOptions {
    let output =
        command(&[&["token", "--tokens", text(file)], arguments].concat()).output().unwrap();
    let token = String::from_utf8(output.stdout).unwrap();
    assert!(!std::fs::read_to_string(file).unwrap().contains(token.trim()));
    ConnectOptions { token: Some(Token::new(&token)), ..impatient() }
}

#[test]
fn it_refuses_to_start_unsafely() {
    let folder = tempfile::tempdir().unwrap();
    let (dir, tokens) = (text(folder.path()), folder.path().join("tokens"));
    std::fs::write(&tokens, "[clinic]\nsha256 = 'pasted-token'").unwrap();
    for (arguments, token, cause) in [
        (&["--volatile", "--listen", "0.0.0.0:0"][..], TOKEN, "needs TLS"),
        (
            &["--volatile", "--listen", "0.0.0.0:0", "--tls-cert", "a", "--tls-key", "b"],
            "x",
            "guess",
        ),
        (&["--volatile"], " ", "there is no token"),
        (&["--volatile", "--tokens", text(&tokens)], "", "malformed at line 2"),
        (&["--dir", dir, "--tokens", text(&tokens)], "", "among the data"),
        (&["--dir", "s3://bucket"], TOKEN, "--store"),
    ] {
        let output = command(arguments).env("VEILRAG_STORE_TOKEN", token).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && message.contains(cause), "{message}");
        assert!(!message.contains("pasted-token"));
    }
}

#[test]
fn a_token_reaches_only_its_own_areas_until_it_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let (data, file) = (folder.path().join("data"), folder.path().join("tokens.toml"));
    let all =
        [options(), issue(&file, &["clinic"]), issue(&file, &["clinic-2", "--quota", "1120MB"])];
    assert!(std::fs::read_to_string(&file).unwrap().contains("quota = 1120000000"));
    let mut server = ServerProcess::start(&["--dir", text(&data), "--tokens", text(&file)]);
    let stores = all.each_ref().map(|options| server.client(options));
    (0..).zip(&stores).for_each(|(byte, store)| fill(&**store, "tree", byte, 0).unwrap());
    stores[2].remove("tree").unwrap();
    assert_eq!(stores.each_ref().map(|it| filling(&**it, "tree").ok()), [Some(0), Some(1), None]);
    assert_eq!(stores.each_ref().map(|it| it.list("").unwrap().len()), [1, 1, 0]);
    for name in ["clinic.tree", "../tokens.toml", "/tree", ""] {
        assert_says(filling(&*stores[0], name), "400");
        assert_says(stores[0].remove(name), "400");
    }

    let renewed = server.client(&issue(&file, &["clinic"]));
    server.await_line("Read the tokens again");
    assert_says(filling(&*stores[1], "tree"), "does not know this token");
    assert_eq!(filling(&*renewed, "tree").unwrap(), 1);
    let large = Area { slot_bytes: 1 << 20, ..area("large") };
    let put = Put { area: &large, cells: &[0, 1, 2, 3], bytes: &vec![0; 8 << 20] };
    assert_says(stores[1].write(&[put], 0), "does not know this token");

    let log = server.kill();
    assert!(all.iter().all(|it| !log.contains(it.token.as_ref().unwrap().expose())));
}

#[test]
fn a_read_only_token_reads_its_names_areas_and_changes_none() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("tokens.toml");
    issue(&file, &["clinic"]);
    let tokens = [issue(&file, &["clinic", "--read-only"]), issue(&file, &["clinic"])];
    let server = ServerProcess::start(&["--volatile", "--tokens", text(&file)]);
    let [reader, owner] = tokens.each_ref().map(|options| server.client(options));
    fill(&*owner, "shelf", 7, 0).unwrap();
    assert_says(fill(&*reader, "shelf", 8, 1), "may only read");
    assert_says(reader.remove("shelf"), "may only read");
    assert_eq!(filling(&*reader, "shelf").unwrap(), 7);
}

#[test]
fn a_quota_holds_across_restarts_and_never_stops_a_rewrite() {
    let folder = tempfile::tempdir().unwrap();
    let start = || ServerProcess::start(&["--dir", text(folder.path()), "--quota", "10B"]);
    fill(&*start().client(&options()), "a", 1, 0).unwrap();
    let server = start();
    let store = server.client(&options());
    let far = Put { area: &area("b"), cells: &[u32::MAX], bytes: &[0; 4] };
    assert!(matches!(store.write(&[far], 0), Err(Error::Full { .. })));
    fill(&*store, "b", 1, 0).unwrap();
    assert!(matches!(fill(&*store, "c", 1, 0), Err(Error::Full { .. })));
    fill(&*store, "a", 2, 1).unwrap();
    store.remove("b").unwrap();
    fill(&*store, "c", 1, 0).unwrap();
}

#[test]
fn a_client_over_its_rate_is_told_to_wait_and_loses_nothing() {
    let server = ServerProcess::start(&["--volatile", "--rate", "1"]);
    let hasty = server.client(&impatient());
    assert_says((0..1000).try_for_each(|_| hasty.list("").map(drop)), "429");
    let store = server.client(&options());
    fill(&*store, "tree", 3, 0).unwrap();
    assert_eq!(filling(&*store, "tree").unwrap(), 3);
}

#[test]
fn a_killed_server_is_waited_for_and_has_all_that_it_acknowledged() {
    let folder = tempfile::tempdir().unwrap();
    let arguments = ["--dir", text(folder.path())];
    let (server, noticed) = (ServerProcess::start(&arguments), Arc::new(Barrier::new(2)));
    let (address, notice) = (server.address().to_owned(), noticed.clone());
    let on_retry = Some(Arc::new(move |_: &Error| _ = notice.wait()) as _);
    let store = server.client(&ConnectOptions { on_retry, ..options() });
    fill(&*store, "before", 1, 0).unwrap();
    server.kill();
    std::thread::scope(|scope| {
        let writing = scope.spawn(|| fill(&*store, "during", 2, 0));
        noticed.wait();
        let _server = ServerProcess::start_at(&address, &arguments);
        writing.join().unwrap().unwrap();
        assert_eq!(["before", "during"].map(|name| filling(&*store, name).unwrap()), [1, 2]);
    });
}

#[test]
fn a_request_past_a_limit_is_refused_before_the_work() {
    let server = ServerProcess::start(&["--volatile"]);
    assert!(post(&server, 1 << 40, b"").starts_with("HTTP/1.1 413"));
    assert!(ask(&server, "POST /v1/call HTTP/1.1\r\ncontent-length: 0", b"").contains(" 401 "));

    let wide = Area { slot_bytes: 1 << 20, ..area("tree") };
    let gather = |area, slots, groups| Call::Gather(vec![(&Gather { area, slots, groups }).into()]);
    let write = |cells| Call::Write { version: 0, parts: vec![Cells::new(&area("tree"), cells)] };
    let (small, empty) = (area("tree"), Area { slot_bytes: 0, ..area("tree") });
    for (call, payload, status) in [
        (Call::Read(Cells::new(&wide, &[0; 33])), 0, "413"),
        (gather(&wide, &[(0, 0); 65], &[65]), 0, "413"),
        (gather(&small, &[(0, 0)], &[2]), 0, "400"),
        (gather(&small, &[(0, 2)], &[1]), 0, "400"),
        (gather(&empty, &[(0, 0)], &[1]), 0, "400"),
        (write(&[0]), 3, "400"),
        (write(&[0, 0]), 8, "400"),
        (write(&[0]), 4, "200"),
    ] {
        let body = [call.encode(), vec![0; payload]].concat();
        assert_eq!(&post(&server, body.len(), &body)[9..12], status, "{call:?}");
    }
}

#[test]
fn no_cut_of_a_request_parses() {
    let call = Call::Write { version: 300, parts: vec![Cells::new(&area("tree"), &[200, 1])] };
    let body = [call.encode(), vec![9; 8]].concat();
    assert_eq!(*Checked::parse(&body).unwrap().call(), call);
    for length in 0..body.len() {
        assert!(matches!(Checked::parse(&body[..length]), Err(Malformed::Invalid(_))));
    }
}

#[test]
fn health_follows_the_store_and_metrics_count_for_this_machine_only() {
    let folder = tempfile::tempdir().unwrap();
    let start = || ServerProcess::start(&["--dir", text(&folder.path().join("data"))]);
    let server = start();
    fill(&*server.client(&options()), "tree", 1, 0).unwrap();
    assert!(ask(&server, "GET /health HTTP/1.1", b"").contains(" 200 "));
    let metrics = ask(&server, "GET /metrics HTTP/1.1", b"");
    assert!(
        metrics.contains(r#"requests_total{token="_",call="write",status="200"} 1"#),
        "{metrics}"
    );
    assert!(metrics.contains(r#"veilrag_store_stored_bytes{token="_"} 4"#));
    assert!(ask(&server, "GET /metrics HTTP/1.1\r\nforwarded: for=x", b"").contains(" 403 "));

    let server = start();
    std::fs::remove_dir_all(folder.path().join("data")).unwrap();
    assert!(ask(&server, "GET /health HTTP/1.1", b"").contains(" 503 "));
}

#[test]
fn tls_needs_a_certificate_that_the_client_trusts() {
    let folder = tempfile::tempdir().unwrap();
    let [(certificate, key), (stranger, _)] = ["own", "other"].map(|name| {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let [certificate, key] =
            ["pem", "key"].map(|it| folder.path().join(name).with_extension(it));
        std::fs::write(&certificate, made.cert.pem()).unwrap();
        std::fs::write(&key, made.signing_key.serialize_pem()).unwrap();
        (certificate, key)
    });
    let server = ServerProcess::start(&[
        "--volatile",
        "--tls-cert",
        text(&certificate),
        "--tls-key",
        text(&key),
    ]);
    let trusting = |authorities| server.client(&ConnectOptions { authorities, ..options() });
    fill(&*trusting(Some(certificate.clone())), "tree", 1, 0).unwrap();
    for authorities in [None, Some(stranger)] {
        assert_says(filling(&*trusting(authorities), "tree"), "VEILRAG_STORE_CA");
    }
}
