#![no_main]

libfuzzer_sys::fuzz_target!(|rest: &str| veilrag_store::fuzzing::location(rest));
