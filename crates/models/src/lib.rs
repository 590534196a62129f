//! The local models that veilrag runs.
