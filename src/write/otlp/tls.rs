//! Whom to trust, and who we are.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

use super::settings::Variable;
use crate::{Error, Result};

/// The system's authorities are loaded only if `is_used`.
pub fn from_environment(is_used: bool) -> Result<TlsConfig> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let roots = match Variable::of_exporter("CERTIFICATE") {
        Some(file) => certificates(&file)?,
        None if is_used => rustls_native_certs::load_native_certs().certs,
        None => Vec::new(),
    };
    let identity = match ["CLIENT_CERTIFICATE", "CLIENT_KEY"].map(Variable::of_exporter) {
        [Some(chain), Some(key)] => Some(identity(&chain, &key, &provider)?),
        [None, None] => None,
        [Some(only), None] | [None, Some(only)] => {
            return Err(Error::usage(format!("{} is set alone", only.name))
                .help("set both OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and OTEL_EXPORTER_OTLP_CLIENT_KEY"));
        }
    };
    let config = TlsConfig::builder().root_certs(RootCerts::new_with_certs(&for_ureq(&roots)));
    Ok(config.client_cert(identity).unversioned_rustls_crypto_provider(provider).build())
}

fn identity(chain: &Variable, key: &Variable, provider: &CryptoProvider) -> Result<ClientCert> {
    let chain = certificates(chain)?;
    let pem = read(key)?;
    let (Ok(der), Ok(private)) = (PrivateKeyDer::from_pem_slice(&pem), PrivateKey::from_pem(&pem)) else {
        return Err(unusable(key, "it holds no unencrypted key in PEM form"));
    };
    let identity = ClientCert::new_with_certs(&for_ureq(&chain), private);
    // ureq would panic at a key that does not fit.
    CertifiedKey::from_der(chain, der, provider)
        .map_err(|error| unusable(key, &format!("the key does not fit the client's certificate: {error}")))?;
    Ok(identity)
}

fn certificates(file: &Variable) -> Result<Vec<CertificateDer<'static>>> {
    let found: Option<Vec<_>> = CertificateDer::pem_slice_iter(&read(file)?).map(Result::ok).collect();
    found
        .filter(|found| !found.is_empty())
        .ok_or_else(|| unusable(file, "it holds no certificates in PEM form"))
}

fn for_ureq(certificates: &[CertificateDer]) -> Vec<Certificate<'static>> {
    certificates.iter().map(|der| Certificate::from_der(der).to_owned()).collect()
}

fn read(file: &Variable) -> Result<Vec<u8>> {
    std::fs::read(&file.value).map_err(|error| unusable(file, &Error::from(error).to_string()))
}

/// The variable's value is not quoted, since people paste keys where paths belong.
fn unusable(file: &Variable, why: &str) -> Error {
    Error::new(format!("cannot use the file that {} names: {why}", file.name))
}
