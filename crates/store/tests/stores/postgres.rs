//! What is particular to PostgreSQL.

use rand::{RngExt, SeedableRng};
use veilrag_store::{Area, ConnectOptions, Gather, Location, Put};

use crate::rig::{Rig, assert_says, fill, filling, options, service};

/// The URL of an empty schema.
pub fn new_schema() -> String {
    let (url, name) = service("VEILRAG_TEST_POSTGRES");
    sql(&url, &format!("CREATE SCHEMA {name}"));
    format!("{url}?options=-csearch_path%3D{name}")
}

fn sql(url: &str, statement: &str) -> Option<i64> {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let (client, driver) = tokio_postgres::connect(url, tokio_postgres::NoTls).await.unwrap();
        tokio::spawn(driver);
        client.query(statement, &[]).await.unwrap().first().map(|row| row.get(0))
    })
}

#[test]
#[ignore = "it needs scripts/with-services"]
fn a_round_and_a_commit_are_one_round_trip_each() {
    let rig = Rig::in_postgres();
    let [one, other] = ["one", "other"].map(crate::rig::area);
    rig.remote().relay.take_traffic();
    let puts = [&one, &other].map(|area| Put { area, cells: &[0, 1], bytes: &[1; 8] });
    rig.store.write(&puts, 1).unwrap();
    let gathers =
        [&one, &other].map(|area| Gather { area, slots: &[(0, 0), (1, 1)], groups: &[2] });
    rig.store.gather(&gathers).unwrap();
    assert_eq!(rig.remote().relay.take_traffic().requests.len(), 2);
}

#[test]
#[ignore = "it needs scripts/with-services"]
fn constant_rewriting_leaves_the_table_bounded_without_autovacuum() {
    // A database of its own, since any other test's snapshot would hold dead rows back.
    let (url, name) = service("VEILRAG_TEST_POSTGRES");
    sql(&url, &format!("CREATE DATABASE {name}"));
    let url = format!("{}/{name}", url.rsplit_once('/').unwrap().0);
    let store = url.parse::<Location>().unwrap().create(&options()).unwrap();
    sql(
        &url,
        "ALTER TABLE veilrag_cells SET (autovacuum_enabled = off, toast.autovacuum_enabled = off)",
    );

    let area = Area { name: "tree".to_owned(), slot_bytes: 784, cell_slots: 91 };
    let (cells, mut bytes) = (Vec::from_iter(0..88), vec![0u8; 88 * area.cell_bytes()]);
    rand_chacha::ChaCha8Rng::seed_from_u64(1).fill(&mut bytes[..]);
    for version in 0..80 {
        store.write(&[Put { area: &area, cells: &cells, bytes: &bytes }], version).unwrap();
    }
    // Of 500 MB written.
    let size = sql(&url, "SELECT pg_total_relation_size('veilrag_cells')").unwrap();
    assert!(size < 200 << 20, "{size}");
}

#[test]
#[ignore = "it needs scripts/with-services"]
fn a_session_that_the_server_ends_is_replaced() {
    let (url, name) = service("VEILRAG_TEST_POSTGRES");
    let location: Location = format!("{}&application_name={name}", new_schema()).parse().unwrap();
    let store = location.create(&options()).unwrap();
    fill(&*store, "tree", 1, 0).unwrap();
    let ended = "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity";
    assert_eq!(sql(&url, &format!("{ended} WHERE application_name = '{name}'")), Some(1));
    assert_eq!(filling(&*store, "tree").unwrap(), 1);
}

#[test]
#[ignore = "it needs scripts/with-services"]
fn tls_is_verified() {
    let location: Location = format!("{}&sslmode=require", new_schema()).parse().unwrap();
    assert_says(location.create(&options()), "not trusted");
    let authorities = Some(service("VEILRAG_TEST_POSTGRES_CA").0.into());
    let store = location.create(&ConnectOptions { authorities, ..options() }).unwrap();
    assert_eq!(fill(&*store, "tree", 1, 0).and_then(|()| filling(&*store, "tree")).unwrap(), 1);
}

#[test]
#[ignore = "it needs scripts/with-services"]
fn a_wrong_database_or_a_missing_table_is_named() {
    let open = |url: String| url.parse::<Location>().unwrap().open(&options()).unwrap().list("");
    assert_says(open(service("VEILRAG_TEST_POSTGRES").0 + "x"), "create it");
    assert_says(open(new_schema()), "veilrag_cells");
}

#[test]
#[ignore = "it needs scripts/with-services"]
fn a_role_that_could_not_vacuum_is_refused_until_it_owns_the_table() {
    let (url, (_, role)) = (new_schema(), service("VEILRAG_TEST_POSTGRES"));
    url.parse::<Location>().unwrap().create(&options()).unwrap();
    let (schema, host) = (url.rsplit("%3D").next().unwrap(), url.split_once('@').unwrap().1);
    sql(&url, &format!("CREATE ROLE {role} LOGIN PASSWORD 'plain'"));
    sql(&url, &format!("GRANT USAGE ON SCHEMA {schema} TO {role}"));
    sql(&url, &format!("GRANT ALL ON veilrag_cells TO {role}"));
    let restricted: Location = format!("postgres://{role}:plain@{host}").parse().unwrap();
    assert_says(restricted.create(&options()), "OWNER TO");
    sql(&url, &format!("ALTER TABLE veilrag_cells OWNER TO {role}"));
    fill(&*restricted.create(&options()).unwrap(), "tree", 1, 0).unwrap();
}
