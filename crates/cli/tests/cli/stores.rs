//! Vaults whose stores are on other machines, and moves between stores.

use std::path::Path;

use serde_json::json;
use tokio::runtime::Runtime;
use veilrag_relay::{Fault, Link, Relay};
use veilrag_store::server::{Allowance, Config, Server};
use veilrag_store::{ConnectOptions, Location, Token};

use crate::support::{RECOVERING, SAMPLES, Site, rows};

const TOKEN: &str = "first-token";
const QUESTION: &str = "Who tests the backup generator?";

/// A server on `folder`, which stops when its runtime is dropped.
fn serve(folder: &Path, token: &str, quota: Option<&str>) -> (Runtime, String) {
    let config = Config {
        store: Location::in_folder(folder).create(&ConnectOptions::default()).unwrap(),
        listen: "127.0.0.1:0".parse().unwrap(),
        tls: None,
        token: Some(Token::new(token)),
        tokens_file: None,
        allowance: Allowance {
            quota: quota.map(|size| size.parse().unwrap()),
            ..Allowance::default()
        },
        public_metrics: false,
    };
    let runtime = Runtime::new().unwrap();
    let server = runtime.block_on(Server::bind(config)).unwrap();
    let url = server.url();
    runtime.spawn(server.run(std::future::pending()));
    (runtime, url)
}

/// The samples in a folder, and the token for a server.
fn clinic() -> Site {
    let mut site = Site::clinic();
    site.variables.insert("VEILRAG_STORE_TOKEN", TOKEN.to_owned());
    site
}

/// Makes a vault in `url`, and then moves one there and back.
fn works_in(mut site: Site, url: &str) -> Site {
    let (contents, answer) = (site.exported(), site.ok(&["query", QUESTION]));
    site.ok(&["snapshot", "copy", "--store", url]);
    assert_eq!(site.ok(&["--vault", "copy", "query", QUESTION]), answer);
    site.ok(&["snapshot", "--delete", "copy"]);
    site.ok(&["migrate", url]);
    assert_eq!(site.files("vault/store").len(), 0);
    assert_eq!(
        (site.exported(), site.ok(&["query", QUESTION])),
        (contents.clone(), answer.clone())
    );
    site.ok(&["migrate", "vault/store"]);
    assert_eq!(site.exported(), contents);

    site.variables.insert("VEILRAG_VAULT", "second".to_owned());
    site.ok(&["init", "--store", url, "--capacity", "512", "--top-k", "10"]);
    site.ok(&["ingest", SAMPLES]);
    assert_eq!(site.ok(&["query", QUESTION]), answer);
    site.ok(&["erase", "--shred"]);
    site.ok(&["verify"]);
    site
}

#[test]
fn a_vault_works_on_a_server_that_holds_no_plaintext() {
    let site = clinic();
    let (_server, url) = serve(&site.path("data"), TOKEN, None);
    let site = works_in(site, &url);
    assert_eq!(site.json(&["status"])["store"], url);
    let files = site.files("data");
    assert!(files.len() <= 6, "only one epoch of one vault is left: {:?}", files.keys());
    assert!(!files.values().any(|bytes| bytes.windows(9).any(|word| word == b"generator")));
    assert!(!String::from_utf8(site.read("second/vault.json")).unwrap().contains(TOKEN));
}

#[test]
#[ignore = "it needs scripts/with-services"]
fn a_vault_works_in_postgres_and_in_s3_and_shows_no_password() {
    for (variable, levels) in [("VEILRAG_TEST_POSTGRES", 5), ("VEILRAG_TEST_S3", 0)] {
        let url = std::env::var(variable).expect("scripts/with-services sets this");
        let site = works_in(clinic(), &url);
        let status = site.json(&["status"]);
        assert_eq!(status["shape"]["trees"][0]["levels"], levels);
        assert!(!status["store"].as_str().unwrap().contains(['@', '?']));

        let answer = site.ok(&["query", QUESTION]);
        site.ok(&["configure", "--memory", "high"]);
        assert_eq!(site.ok(&["query", QUESTION]), answer);
    }
}

#[test]
fn a_query_is_four_requests_and_survives_the_loss_of_each() {
    let site = clinic();
    let (_server, url) = serve(&site.path("data"), TOKEN, None);
    let (relay, url) = Relay::in_front_of(&url, Link::default()).unwrap();
    site.ok(&["migrate", &url]);
    let answer = site.ok(&["query", QUESTION]);
    let requests = |arguments: &[&str]| {
        relay.take_traffic();
        site.ok(arguments);
        relay.take_traffic().requests.len()
    };
    let opening = requests(&["status"]);
    assert_eq!(requests(&["query", QUESTION]), opening + 4);

    for passed in opening..opening + 4 {
        (0..passed).for_each(|_| relay.strike("POST", Fault::CutReply(usize::MAX)));
        relay.strike("POST", Fault::CutReply(20));
        assert_eq!((site.ok(&["query", QUESTION]), relay.take_unstruck()), (answer.clone(), 0));
    }

    // An outage that outlasts the patience is a crash, and no more.
    (0..=opening).for_each(|_| relay.strike("POST", Fault::CutReply(usize::MAX)));
    relay.strike("POST", Fault::DropRequest);
    site.run(&["query", QUESTION, "--patience", "0"]).assert_failed(5, "Nothing is lost");
    let recovered = site.run(&["query", QUESTION]);
    assert!(recovered.err.contains(RECOVERING) && recovered.out == answer, "{recovered:?}");
}

#[test]
fn a_move_that_cannot_be_made_leaves_the_vault_where_it_was() {
    let mut site = clinic();
    let contents = site.exported();
    let (_server, url) = serve(&site.path("data"), TOKEN, Some("100KB"));
    site.run(&["migrate", &url]).assert_failed(5, "quota");
    assert_eq!(site.json(&["status"])["leftovers"], json!([url]));
    site.ok(&["migrate", "--clear", &url]);
    assert_eq!(site.json(&["status"])["leftovers"], json!([]));
    assert!(!site.run(&["init", "postgres://ann:hunter2@db"]).err.contains("hunter2"));
    site.refuses(&["migrate", "localhost:7450"], 1, "starts with https://");
    site.refuses(&["migrate", "."], 1, "would hold the vault's secret");
    site.refuses(&["migrate", "--moved", &url], 4, "has nothing of this vault");
    site.variables.insert("VEILRAG_STORE_TOKEN", "wrong".to_owned());
    site.refuses(&["migrate", &url], 5, "does not know this token");
    site.variables.clear();
    site.refuses(&["migrate", &url], 5, "there is no token");
    assert_eq!((site.exported(), site.files("data").len()), (contents, 0));
}

#[test]
fn a_crashed_vault_can_leave_a_store_that_has_no_room_to_recover_it() {
    let site = clinic();
    let (contents, needed) =
        (site.exported(), site.json(&["status"])["store_bytes"].as_u64().unwrap());
    let (_server, url) = serve(&site.path("data"), TOKEN, Some(&needed.to_string()));
    let (relay, url) = Relay::in_front_of(&url, Link::default()).unwrap();
    site.ok(&["migrate", &url]);
    site.write_rows("batch.jsonl", (0..60).map(|id| json!({ "id": id, "query": QUESTION })));
    site.ok(&["query", "--batch", "batch.jsonl", "--clients", "16"]);
    (0..10).for_each(|_| relay.strike("POST", Fault::CutReply(usize::MAX)));
    relay.strike("POST", Fault::DropRequest);
    site.run(&["query", "--batch", "batch.jsonl", "--patience", "0"])
        .assert_failed(5, "Nothing is lost");

    site.run(&["status"]).assert_failed(5, "or `migrate` to another store");
    site.run(&["migrate", "/dev/null/nowhere"]).assert_failed(5, "Nothing is lost");
    site.run(&["status"]).assert_failed(5, "being recovered");
    site.ok(&["migrate", "vault/store"]);
    assert_eq!(site.exported(), contents);
}

#[test]
fn a_copy_that_lacks_its_trees_is_not_taken_for_the_store() {
    let site = clinic();
    for (path, bytes) in site.files("vault/store") {
        let name = path.file_name().unwrap().to_str().unwrap();
        if !name.ends_with("tree-1") {
            site.write(&format!("copy/{name}"), bytes);
        }
    }
    site.refuses(&["migrate", "--moved", "copy"], 4, "tree-1 is missing");
}

#[test]
#[ignore = "it needs scripts/with-services"]
fn an_s3_url_does_not_mix_with_the_environment_and_remembers_its_endpoint() {
    let url = std::env::var("VEILRAG_TEST_S3").expect("scripts/with-services sets this");
    let (relay, url) = Relay::in_front_of(&url, Link::default()).unwrap();
    relay.record();
    let ((place, endpoint), mut site) = (url.split_once("?endpoint=").unwrap(), Site::new());
    let (endpoint, credentials) = endpoint.split_once('&').unwrap();
    site.variables.extend([
        ("AWS_ENDPOINT_URL", format!("{endpoint} ")),
        ("AWS_SESSION_TOKEN", "another's".into()),
    ]);
    site.ok(&["init", "--store", &format!("{place}?{credentials}"), "--capacity", "512"]);
    site.variables.insert("AWS_ENDPOINT_URL", format!("{endpoint}/elsewhere"));
    site.ok(&["verify"]);
    assert!(!relay.take_traffic().requests.concat().windows(9).any(|word| word == b"another's"));
}

#[test]
fn one_servers_token_is_not_sent_to_another() {
    let mut site = clinic();
    let (_one, one) = serve(&site.path("one"), TOKEN, None);
    let (_other, other) = serve(&site.path("other"), "second-token", None);
    site.ok(&["migrate", &one]);
    for how in [&[][..], &["--moved"], &["--clear"]] {
        site.refuses(&[&["migrate", &other], how].concat(), 2, "VEILRAG_NEW_STORE_TOKEN");
    }
    site.variables.insert("VEILRAG_NEW_STORE_TOKEN", "second-token".to_owned());
    site.ok(&["migrate", &other]);
    site.variables.insert("VEILRAG_STORE_TOKEN", "second-token".to_owned());
    site.ok(&["verify"]);
}

#[test]
fn a_store_can_get_a_new_address_and_a_move_onto_itself_loses_nothing() {
    let site = clinic();
    let (_server, url) = serve(&site.path("vault/store"), TOKEN, None);
    site.ok(&["migrate", "--moved", &url]);
    site.ok(&["query", QUESTION]);
    site.ok(&["migrate", "vault/store"]);
    site.ok(&["verify"]);
}

#[test]
fn a_crash_on_either_side_of_a_moves_commit_finds_the_right_store() {
    let site = clinic();
    let counts = site.counts();
    let (_server, url) = serve(&site.path("data"), TOKEN, None);
    let (relay, url) = Relay::in_front_of(&url, Link::default()).unwrap();
    relay.strike("POST", Fault::CutReply(usize::MAX));
    relay.strike("POST", Fault::Hold);
    let mut moving = site.command(crate::support::BINARY).args(["migrate", &url]).spawn().unwrap();
    while !site.read("vault/vault.json").windows(6).any(|word| word == b"moving") {
        std::thread::yield_now();
    }
    let under_way = site.read("vault/vault.json");
    moving.kill().and_then(|()| moving.wait()).unwrap();
    relay.take_unstruck();
    assert!(site.json(&["status"])["store"] != url && site.counts() == counts);

    site.ok(&["migrate", &url]);
    site.write("vault/vault.json", under_way);
    assert!(site.json(&["status"])["store"] == url && site.counts() == counts);
}

#[test]
fn clients_that_share_rounds_get_the_answers_that_they_would_get_alone() {
    let site = Site::clinic();
    site.ok(&["configure", "--capacity", "8000"]);
    let questions = [QUESTION, "Who runs the pharmacy?", "What happened to the fridge?"];
    site.write_rows(
        "batch.jsonl",
        (0..20).map(|id| json!({ "id": id, "query": questions[id % 3] })),
    );
    let [alone, together] = ["1", "7"].map(|clients| {
        let mut lines = rows(&site.ok(&["query", "--batch", "batch.jsonl", "--clients", clients]));
        lines.iter_mut().for_each(|line| line["ms"] = json!(0));
        lines
    });
    assert_eq!((alone.len(), alone), (20, together));
}
