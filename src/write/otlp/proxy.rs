//! Which proxy a request goes through. ureq's own choice takes no account of the scheme.

use std::net::IpAddr;

use ureq::http::Uri;
use ureq::{Proxy, ProxyProtocol};

use super::settings::Variable;
use crate::{Error, Result};

pub fn for_endpoint(url: &Uri) -> Result<Option<Proxy>> {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    // This is ureq's only way to read NO_PROXY.
    if is_local || Proxy::try_from_env().is_some_and(|any| any.is_no_proxy(url)) {
        return Ok(None);
    }
    let names = [url.scheme_str().unwrap_or_default(), "all"].map(|scheme| format!("{scheme}_proxy"));
    let chosen =
        names.iter().find_map(|name| Variable::get(name).or_else(|| Variable::get(&name.to_uppercase())));
    chosen.map(parse).transpose()
}

/// ureq is built without SOCKS. The message leaves out the value, which may hold a password.
fn parse(Variable { name, value }: Variable) -> Result<Proxy> {
    let is_http = |proxy: &Proxy| matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https);
    Proxy::new(&value).ok().filter(is_http).ok_or_else(|| {
        Error::usage(format!("{name} is not the URL of an HTTP proxy"))
            .help("write it like http://HOST:PORT, or put the receiver's host into NO_PROXY")
    })
}
