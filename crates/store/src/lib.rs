//! Where a veilrag vault's ciphertext lies.
