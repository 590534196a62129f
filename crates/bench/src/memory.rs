//! A process's memory, as Linux reports it. Elsewhere there is no figure.

/// The most that was ever resident.
pub fn peak_bytes() -> Option<u64> {
    field(std::process::id(), "VmHWM:")
}

/// What is resident now, apart from files, whose pages belong to the system's cache.
pub fn private_bytes() -> Option<u64> {
    private_bytes_of(std::process::id())
}

pub fn private_bytes_of(process: u32) -> Option<u64> {
    field(process, "RssAnon:")
}

fn field(process: u32, name: &str) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(name))?;
    Some(value.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}
