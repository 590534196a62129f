#![no_main]

libfuzzer_sys::fuzz_target!(|damage: &[u8]| veilrag_attest::fuzzing::evidence(damage));
