//! Which proxy a request goes through. ureq's own choice takes no account of the scheme.

use std::net::IpAddr;

use ureq::http::Uri;
use ureq::{Proxy, ProxyProtocol};

use super::settings::Variable;

pub fn for_endpoint(url: &Uri, tell: &dyn Fn(&str)) -> Option<Proxy> {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    // This is ureq's only way to read NO_PROXY.
    if is_local || Proxy::try_from_env().is_some_and(|any| any.is_no_proxy(url)) {
        return None;
    }
    let names = [url.scheme_str().unwrap_or_default(), "all"].map(|scheme| format!("{scheme}_proxy"));
    let Variable { name, value } =
        names.iter().find_map(|name| Variable::get(name).or_else(|| Variable::get(&name.to_uppercase())))?;
    // ureq is built without SOCKS.
    let is_http = |proxy: &Proxy| matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https);
    let proxy = Proxy::new(&value).ok().filter(is_http);
    if proxy.is_none() {
        // The value may hold a password.
        tell(&format!("{name} is not the URL of an HTTP proxy, so the receiver is asked directly"));
    }
    proxy
}
