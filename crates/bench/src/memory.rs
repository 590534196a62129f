//! This process's memory, as Linux reports it. Elsewhere there is no figure.

/// The most that was ever resident.
pub fn peak_bytes() -> Option<u64> {
    field("VmHWM:")
}

/// What is resident now, apart from files, whose pages belong to the system's cache.
pub fn private_bytes() -> Option<u64> {
    field("RssAnon:")
}

fn field(name: &str) -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(name))?;
    Some(value.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}
