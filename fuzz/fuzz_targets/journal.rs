#![no_main]

libfuzzer_sys::fuzz_target!(|damage: &[u8]| {
    let _ = veilrag_vault::fuzzing::open_journal(damage);
});
