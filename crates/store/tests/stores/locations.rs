//! Addresses as people type them.

use veilrag_store::Location;

use crate::rig::assert_says;

#[test]
fn a_location_is_shown_without_its_credentials() {
    for (typed, shown) in [
        ("data/store", "data/store"),
        ("./a:b=c", "./a:b=c"),
        (" HTTP://LocalHost:7450/ \n", "http://localhost:7450"),
        ("https://example.org/veilrag/", "https://example.org/veilrag"),
        (
            "postgresql://ann:se/cr?et#@db:6432/clinic?sslmode=verify-full",
            "postgres://db:6432/clinic",
        ),
        (
            "postgres://[::1]/clinic?password=secret&sslrootcert=/ca.pem",
            "postgres://[::1]:5432/clinic",
        ),
        ("postgres:///clinic?host=/run/postgresql", "postgres:///clinic?host=/run/postgresql"),
        ("s3://bucket/vaults?region=eu-west-1&secret_access_key=secret", "s3://bucket/vaults"),
        ("az://container?account_name=a&credentials=machine", "az://container"),
    ] {
        let location: Location = typed.parse().unwrap();
        assert_eq!(location.to_string(), shown);
        assert_eq!(location.expose().parse::<Location>().unwrap().to_string(), shown);
    }
}

#[test]
fn a_bad_location_is_refused_by_its_cause_and_not_quoted() {
    for (typed, cause) in [
        ("", "give a folder"),
        ("store.example.org", "start with ./"),
        ("postgres://db/clinic?password=my@secret", "%40"),
        ("localhost:7450", "starts with https://"),
        ("postgres:/ann:secret@db/clinic", "starts with https://"),
        ("host=db password=secret", "starts with https://"),
        ("postgress://ann:secret@db", "postgress:// is no kind of store"),
        ("http://example.org", "use https://"),
        ("https://ann:secret@example.org", "credentials go in the environment"),
        ("https://ann:1/secret@example.org", "credentials go in the environment"),
        ("https://example.org?token=secret", "VEILRAG_STORE_TOKEN"),
        ("postgres://ann:my@secret@db/clinic", "%40"),
        ("postgres://ann:secret/clinic", "bad port"),
        ("postgres://ann:secret@db/clinic?sslmode=sure", "sslmode"),
        ("postgres://one,two/clinic", "one host"),
        ("s3://localhost:9000/bucket", "?endpoint="),
        ("s3://bucket?region=x&secret", "option number 2"),
    ] {
        let refused = typed.parse::<Location>();
        assert!(!format!("{refused:?}").contains("secret"), "{refused:?}");
        assert_says(refused, cause);
    }
}
