//! The service on a simulated processor, and tenants that reach it over loopback.

mod isolation;
mod pacing;
mod support;
mod survival;
