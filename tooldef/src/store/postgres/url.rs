//! Reads a connection URL. The driver does most of it, but knows few of libpq's TLS options.
//! No error quotes the URL, since it may hold a password.

use std::error::Error;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use super::tls::Trust;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// The kernel's defaults take hours to notice a server that has vanished.
const SILENCE: Duration = Duration::from_secs(15);

pub(super) fn parse(url: &str) -> Result<(Config, Trust), String> {
    let url = url.trim();
    let (base, query) = split(url)?;
    let mut mode = None;
    let mut roots = None;
    let mut others = Vec::new();
    for option in query.split('&').filter(|option| !option.is_empty()) {
        let decode = |value| percent_decode_str(value).decode_utf8_lossy();
        match option.split_once('=') {
            Some(("sslmode", value)) => mode = Some(decode(value)),
            Some(("sslrootcert", value)) => roots = Some(decode(value)),
            Some(("sslcert" | "sslkey", _)) => {
                return Err("client certificates (`sslcert`, `sslkey`) are not supported".into());
            }
            _ => others.push(option),
        }
    }
    let config = format!("{base}?{}", others.join("&")).parse::<Config>();
    let mut config = config.map_err(|error| match error.source() {
        // The option that the driver names could be the tail of a password with an `&` in it.
        Some(cause) if !query.contains("password=") => format!("the URL is not valid: {cause}"),
        _ => "the URL has an option that is unknown, or a value that is not valid".to_owned(),
    })?;
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        return Err("the URL names no host".into());
    }
    let (mode, trust) = security(&config, mode.as_deref(), roots.as_deref())?;
    config.ssl_mode(mode);
    fill_defaults(&mut config);
    Ok((config, trust))
}

/// The URL before its query, and the query.
fn split(url: &str) -> Result<(&str, &str), &'static str> {
    let rest = url
        .strip_prefix("postgres://")
        .or_else(|| url.strip_prefix("postgresql://"));
    let rest = rest.ok_or("the URL must start with `postgres://` or `postgresql://`")?;
    // The driver would take a part of such a password for a host or a user, and send it out.
    if let Some((credentials, _)) = rest.rsplit_once('@')
        && credentials.contains(['@', '/', '?'])
    {
        return Err("the URL is ambiguous: in a user, password or option, \
                    write `@` as `%40`, `/` as `%2F` and `?` as `%3F`");
    }
    Ok(url.split_once('?').unwrap_or((url, "")))
}

/// Each `sslmode` means what it does to libpq. Only the default is stricter.
fn security(
    config: &Config,
    mode: Option<&str>,
    roots: Option<&str>,
) -> Result<(SslMode, Trust), &'static str> {
    let file = roots.filter(|roots| *roots != "system").map(PathBuf::from);
    let security = match (mode, file) {
        (None, None) if roots.is_none() && is_local(config) => (SslMode::Disable, Trust::Anyone),
        (None | Some("verify-full"), None) => (SslMode::Require, Trust::System),
        (None | Some("verify-full"), Some(file)) => (SslMode::Require, Trust::IssuerAndName(file)),
        (Some(_), None) if roots.is_some() => {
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
    };
    let mut hosts = config.get_hosts().iter();
    let uses_tcp = !config.get_hostaddrs().is_empty() || hosts.any(|h| matches!(h, Host::Tcp(_)));
    Ok(if uses_tcp {
        security
    } else {
        (SslMode::Disable, Trust::Anyone)
    })
}

/// Whether no connection can leave this machine.
fn is_local(config: &Config) -> bool {
    let local = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }
        #[cfg(unix)]
        Host::Unix(_) => true,
    };
    match config.get_hostaddrs() {
        [] => config.get_hosts().iter().all(local),
        addresses => addresses.iter().all(IpAddr::is_loopback),
    }
}

fn fill_defaults(config: &mut Config) {
    if config.get_application_name().is_none() {
        config.application_name("tooldef");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    if config.get_tcp_user_timeout().is_none() {
        config.tcp_user_timeout(SILENCE);
    }
    if config.get_keepalives_idle() == Config::new().get_keepalives_idle() {
        config.keepalives_idle(SILENCE);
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
        ];
        for url in remote {
            let (config, trust) = parse(url).unwrap();
            assert_eq!(config.get_ssl_mode(), SslMode::Require, "{url}");
            assert!(matches!(trust, Trust::System), "{url}");
        }
        for url in ["postgres://localhost", "postgres://127.0.0.1,[::1]:6/app"] {
            assert_eq!(parse(url).unwrap().0.get_ssl_mode(), SslMode::Disable);
        }
    }
}
