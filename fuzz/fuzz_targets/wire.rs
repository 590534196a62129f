#![no_main]

libfuzzer_sys::fuzz_target!(|body: &[u8]| veilrag_store::fuzzing::wire(body));
