//! Key derivation and sealing for veilrag.
