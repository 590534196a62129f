//! What `/metrics` reports.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::tenants::Tenant;

pub(super) const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;

pub(super) struct Metrics {
    registry: Registry,
    requests: Family<Labels, Counter>,
    received: Family<Labels, Counter>,
    sent: Family<Labels, Counter>,
    seconds: Family<Labels, Histogram>,
    stored: Family<Labels, Gauge<u64, AtomicU64>>,
}

/// One request for the store, as far as it got.
#[derive(Default)]
pub(super) struct Visit {
    pub(super) token: String,
    pub(super) call: &'static str,
    pub(super) received_bytes: usize,
}

impl Metrics {
    pub(super) fn new() -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("veilrag_store"),
            requests: Family::default(),
            received: Family::default(),
            sent: Family::default(),
            seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.000_25, 2.0, 16))
            }),
            stored: Family::default(),
        };
        let Self { registry, requests, received, sent, seconds, stored } = &mut metrics;
        registry.register("requests", "Requests answered", requests.clone());
        registry.register("received_bytes", "Bytes in requests' bodies", received.clone());
        registry.register("sent_bytes", "Bytes in replies' bodies", sent.clone());
        registry.register(
            "request_seconds",
            "Time from a request's head to its reply",
            seconds.clone(),
        );
        registry.register(
            "stored_bytes",
            "Bytes held, known from a token's first write",
            stored.clone(),
        );
        metrics
    }

    pub(super) fn count(&self, visit: Visit, status: u16, sent_bytes: u64, time: Duration) {
        let (token, call) = (("token", visit.token), ("call", visit.call.to_owned()));
        self.received.get_or_create(&vec![token.clone()]).inc_by(visit.received_bytes as u64);
        self.sent.get_or_create(&vec![token.clone()]).inc_by(sent_bytes);
        self.seconds.get_or_create(&vec![call.clone()]).observe(time.as_secs_f64());
        self.requests.get_or_create(&vec![token, call, ("status", status.to_string())]).inc();
    }

    pub(super) fn render<'a>(&self, tenants: impl Iterator<Item = &'a Tenant>) -> String {
        for Tenant { name, namespace, .. } in tenants {
            self.stored.get_or_create(&vec![("token", name.clone())]).set(namespace.stored_bytes());
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .expect("a string takes any text");
        text
    }
}
