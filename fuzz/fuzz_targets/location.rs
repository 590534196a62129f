//! Any text after each scheme, as a store's address. Nothing is opened.

#![no_main]

use veilrag_store::Location;

libfuzzer_sys::fuzz_target!(|rest: &str| {
    for start in ["", "http://", "postgres://", "postgres://ann:hunter2@", "s3://b?token=hunter2&"]
    {
        let parsed = format!("{start}{rest}").parse::<Location>();
        assert!(rest.contains("hunter2") || !format!("{parsed:?}").contains("hunter2"));
        if let Ok(location) = parsed {
            let again: Location = location.expose().parse().unwrap();
            assert_eq!(again.to_string(), location.to_string());
        }
    }
});
