//! This process's memory as Linux counts it, in MiB.

pub fn resident() -> f64 {
    status("VmRSS:")
}

pub fn peak_resident() -> f64 {
    status("VmHWM:")
}

fn status(field: &str) -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("Linux");
    let value = status.lines().find_map(|line| line.strip_prefix(field));
    let kib = value.and_then(|value| value.trim_end_matches("kB").trim().parse::<f64>().ok());
    kib.expect("a size in kB") / 1024.0
}
