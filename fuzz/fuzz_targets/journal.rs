//! Any damage to the plaintext of a checkpoint and of a journal entry.

#![no_main]

libfuzzer_sys::fuzz_target!(|damage: &[u8]| {
    veilrag_vault::fuzzing::open_journal(damage);
});
