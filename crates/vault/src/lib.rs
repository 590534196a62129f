//! Same-shaped transactions over opaque blocks in an untrusted store.
