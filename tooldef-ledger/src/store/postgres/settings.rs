//! What a connection string's options mean. Each means what it does to libpq, but for the default
//! of `sslmode`, which is stricter here.

use std::error::Error;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use super::options::{Options, is_name};
use super::tls::{Tls, Trust};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// With several hosts, a dead one must leave a call the time to reach the next.
const CONNECT_TIMEOUT_WITH_FALLBACK: Duration = Duration::from_secs(2);

/// The kernel's defaults take hours to notice a server that has vanished.
const KEEPALIVE: Duration = Duration::from_secs(15);

pub(super) struct Settings {
    /// One for each host, in the order given.
    pub(super) hosts: Vec<Config>,
    /// `None` if no host can use TLS.
    pub(super) tls: Option<Tls>,
    pub(super) schema: Option<String>,
}

impl Settings {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let options = Options::parse(text)?;
        let mut hosts = hosts(&options, &common_config(&options)?)?;
        let (mode, trust) = security(&options, hosts.iter().all(is_local))?;
        let timeout = if hosts.len() == 1 {
            CONNECT_TIMEOUT
        } else {
            CONNECT_TIMEOUT_WITH_FALLBACK
        };
        for host in &mut hosts {
            host.ssl_mode(if is_socket(host) {
                SslMode::Disable
            } else {
                mode
            });
            if host.get_connect_timeout().is_none() {
                host.connect_timeout(timeout);
            }
        }
        let identity = match (options.text("sslcert"), options.text("sslkey")) {
            (Some(certificate), Some(key)) => Some((certificate.into(), key.into())),
            (None, None) => None,
            _ => return Err("one of `sslcert` and `sslkey` alone is not supported".into()),
        };
        let may_use_tls = hosts
            .iter()
            .any(|host| host.get_ssl_mode() != SslMode::Disable);
        let tls = may_use_tls.then(|| Tls {
            trust,
            identity,
            sends_name: options.bytes("sslsni") != Some(b"0"),
        });
        let schema = options.text("schema");
        Ok(Self { hosts, tls, schema })
    }
}

/// The name and value under which the driver is given an option, unless it is not for the driver.
fn for_driver<'a>(name: &'a str, value: &'a str) -> Option<(&'a str, &'a str)> {
    match (name, value) {
        // This module reads these itself.
        ("host" | "hostaddr" | "port" | "password" | "schema", _)
        | ("sslmode" | "sslrootcert" | "sslcert" | "sslkey" | "fallback_application_name", _)
        | ("ssl", "true")
        | ("sslsni", "0" | "1") => None,
        // These ask for nothing that the store does not do anyway.
        ("gssencmode", "disable" | "prefer")
        | ("ssl_min_protocol_version", "TLSv1" | "TLSv1.1" | "TLSv1.2")
        | ("client_encoding" | "sslcompression" | "krbsrvname" | "gsslib", _) => None,
        // Hosts add these for other clients, such as Prisma and node-postgres.
        ("pgbouncer" | "connection_limit" | "pool_timeout" | "statement_cache_size", _)
        | ("supa" | "workaround" | "uselibpqcompat", _) => None,
        ("keepalives_count", _) => Some(("keepalives_retries", value)),
        ("target_session_attrs", "primary") => Some((name, "read-write")),
        _ => Some((name, value)),
    }
}

/// What is the same for every host.
fn common_config(options: &Options) -> Result<Config, String> {
    let mut pairs = String::new();
    let mut follows_password = false;
    for (name, value) in &options.0 {
        follows_password |= name == "password";
        let value = String::from_utf8_lossy(value);
        let Some((name, value)) = for_driver(name, &value) else {
            continue;
        };
        let escaped = value.replace('\\', "\\\\").replace('\'', "\\'");
        let pair = format!("{name}='{escaped}' ");
        match pair.parse::<Config>() {
            Ok(_) if is_name(name) => {}
            // The name could be the tail of a password that has an `&` or a space in it.
            Err(error) if is_name(name) && !follows_password => return Err(invalid(&error)),
            _ => {
                return Err(
                    "there is an option that is unknown, or a value that is not valid".into(),
                );
            }
        }
        if !value.is_empty() {
            pairs.push_str(&pair);
        }
    }
    let mut config: Config = pairs.parse().map_err(|error| invalid(&error))?;
    if let Some(password) = options.bytes("password") {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        let fallback = options.text("fallback_application_name");
        config.application_name(fallback.as_deref().unwrap_or("tooldef"));
    }
    if config.get_tcp_user_timeout().is_none() {
        config.tcp_user_timeout(KEEPALIVE);
    }
    if options.bytes("keepalives_idle").is_none() {
        config.keepalives_idle(KEEPALIVE);
    }
    Ok(config)
}

fn invalid(error: &tokio_postgres::Error) -> String {
    let cause = error.source().unwrap_or(error);
    format!("the connection string is not valid: {cause}")
}

fn hosts(options: &Options, common: &Config) -> Result<Vec<Config>, &'static str> {
    let mut names = options.list("host");
    let addresses = options.list("hostaddr");
    let ports = options.list("port");
    if names.iter().all(String::is_empty) {
        // TLS needs a name, and takes an address for one.
        names.clone_from(&addresses);
    }
    if names.is_empty() || names.iter().any(String::is_empty) {
        return Err("the connection string names no host");
    }
    if ![0, names.len()].contains(&addresses.len()) || ![0, 1, names.len()].contains(&ports.len()) {
        return Err("`host`, `hostaddr` and `port` have different numbers of entries");
    }
    let mut hosts = Vec::new();
    for (index, name) in names.iter().enumerate() {
        let mut host = common.clone();
        host.host(name);
        if let Some(address) = addresses.get(index) {
            let address = address.parse();
            host.hostaddr(address.map_err(|_| "invalid value for option `hostaddr`")?);
        }
        let port = ports.get(index).or(ports.first());
        if let Some(port) = port.filter(|port| !port.is_empty()) {
            host.port(
                port.parse()
                    .map_err(|_| "invalid value for option `port`")?,
            );
        }
        hosts.push(host);
    }
    Ok(hosts)
}

fn security(options: &Options, is_local: bool) -> Result<(SslMode, Trust), &'static str> {
    let mode = options.text("sslmode");
    let mode = mode.as_deref().or(options.bytes("ssl").map(|_| "require"));
    let roots = options.text("sslrootcert");
    let has_files = roots.is_some() || options.bytes("sslcert").is_some();
    let wants_system = roots.as_deref() == Some("system");
    let file = if wants_system {
        None
    } else {
        roots.map(PathBuf::from)
    };
    Ok(match (mode, file) {
        (None, None) if is_local && !has_files => (SslMode::Disable, Trust::Anyone),
        (None | Some("verify-full"), None) => (SslMode::Require, Trust::System),
        (None | Some("verify-full"), Some(file)) => (SslMode::Require, Trust::IssuerAndName(file)),
        (Some(_), _) if wants_system => {
            return Err("`sslrootcert=system` needs `sslmode=verify-full`");
        }
        (Some("verify-ca"), None) => return Err("`sslmode=verify-ca` needs `sslrootcert=FILE`"),
        (Some("verify-ca" | "require"), file) => {
            (SslMode::Require, file.map_or(Trust::Anyone, Trust::Issuer))
        }
        (Some("prefer"), file) => (SslMode::Prefer, file.map_or(Trust::Anyone, Trust::Issuer)),
        (Some("disable"), _) => (SslMode::Disable, Trust::Anyone),
        (Some(_), _) => {
            return Err(
                "`sslmode` must be `disable`, `prefer`, `require`, `verify-ca` or `verify-full`",
            );
        }
    })
}

/// The name of a host that is not a Unix socket.
fn tcp_name(host: &Config) -> Option<&str> {
    match host.get_hosts() {
        [Host::Tcp(name)] => Some(name),
        _ => None,
    }
}

fn is_socket(host: &Config) -> bool {
    host.get_hostaddrs().is_empty() && tcp_name(host).is_none()
}

/// Whether a connection to this host stays on this machine.
fn is_local(host: &Config) -> bool {
    match host.get_hostaddrs().first() {
        Some(address) => address.is_loopback(),
        None => tcp_name(host).is_none_or(|name| {
            name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No test can reach a server on another machine, so this default is checked here.
    #[test]
    fn tls_is_required_and_verified_unless_every_host_is_local() {
        let remote = [
            "postgres://db.example/app",
            "postgres://localhost,db.example/app",
            "postgres://localhost.example/app",
            "postgres://localhost/app?hostaddr=192.0.2.1",
            "postgres://localhost/app?sslrootcert=system",
            "postgres://localhost/app?host=db.example",
            "postgres://db.example/app?sslmode=",
            "host=db.example dbname=app",
            "hostaddr=192.0.2.1",
        ];
        for url in remote {
            let settings = Settings::parse(url).unwrap();
            for host in &settings.hosts {
                assert_eq!(host.get_ssl_mode(), SslMode::Require, "{url}");
            }
            assert!(
                matches!(settings.tls.unwrap().trust, Trust::System),
                "{url}"
            );
        }
        for url in ["postgres://localhost", "postgres://127.0.0.1,[::1]:6/app"] {
            for host in Settings::parse(url).unwrap().hosts {
                assert_eq!(host.get_ssl_mode(), SslMode::Disable);
            }
        }
    }
}
