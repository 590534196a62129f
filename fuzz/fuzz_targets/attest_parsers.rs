#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| veilrag_attest::fuzzing::parsers(bytes));
