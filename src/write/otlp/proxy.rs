//! Which proxy a request goes through. ureq's own choice takes no account of the scheme.

use std::net::IpAddr;

use ureq::Proxy;
use ureq::http::Uri;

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
    // The value may hold a password.
    let parse = |Variable { name, value }| {
        Proxy::new(&value).map_err(|_| {
            Error::usage(format!("{name} is not the URL of a proxy")).help("write it like http://HOST:PORT")
        })
    };
    chosen.map(parse).transpose()
}
