//! Batched Ring ORAM, without I/O.
