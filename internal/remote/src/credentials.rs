//! Reading the key and the certificates that the settings name.

use std::path::{Path, PathBuf};

use galley_contract::{Error, TemporalSettings};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, parse_pem};

use crate::Result;

/// What proves a daemon or a worker to Temporal, and Temporal to them. The certificates are PEM.
pub struct Credentials {
    pub api_key: Option<String>,
    pub authorities: Option<Vec<u8>>,
    /// A certificate and its private key.
    pub client: Option<(Vec<u8>, Vec<u8>)>,
}

impl Credentials {
    /// Fails unless each file holds what it should.
    pub fn read(settings: &TemporalSettings) -> Result<Self> {
        let api_key = read(&settings.api_key_file, "an API key on one line", |bytes| {
            let key = bytes.trim_ascii();
            !key.is_empty() && key.iter().all(u8::is_ascii_graphic)
        })?;
        let read_certificates = |file| {
            read(file, "a certificate in PEM", |bytes| {
                !certificates(bytes).is_empty()
            })
        };
        let key = read(&settings.key_file, "a private key in PEM", |bytes| {
            PrivateKey::from_pem(bytes).is_ok()
        })?;
        let client = read_certificates(&settings.cert_file)?.zip(key);
        if let Some((chain, key)) = &client {
            check_pair(chain, key)?;
        }
        Ok(Self {
            api_key: api_key.map(|key| String::from_utf8_lossy(key.trim_ascii()).into_owned()),
            authorities: read_certificates(&settings.ca_file)?,
            client,
        })
    }

    pub(crate) fn roots(&self) -> RootCerts {
        match &self.authorities {
            Some(pem) => RootCerts::new_with_certs(&certificates(pem)),
            None => RootCerts::PlatformVerifier,
        }
    }

    pub(crate) fn client_certificate(&self) -> Option<ClientCert> {
        let (chain, key) = self.client.as_ref()?;
        let key = PrivateKey::from_pem(key).ok()?;
        Some(ClientCert::new_with_certs(&certificates(chain), key))
    }
}

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds far faster than aws-lc"
)]
pub(crate) fn crypto() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Fails if `key` is not that of the certificate, at which the HTTP client would panic.
fn check_pair(chain: &[u8], key: &[u8]) -> Result {
    let unusable = |cause: String| {
        Error::needs_user(format!("the client certificate cannot be used: {cause}"))
            .hint("Name the private key that belongs to it")
    };
    let chain = CertificateDer::pem_slice_iter(chain).flatten().collect();
    let key = PrivateKeyDer::from_pem_slice(key).map_err(|it| unusable(it.to_string()))?;
    let pair = CertifiedKey::from_der(chain, key, &crypto());
    pair.map(drop).map_err(|it| unusable(it.to_string()))
}

fn read(
    file: &Option<PathBuf>,
    wanted: &str,
    is_right: impl Fn(&[u8]) -> bool,
) -> Result<Option<Vec<u8>>> {
    let read = |file: &Path| {
        let bytes = fs_err::read(file).map_err(|error| {
            Error::needs_user(error.to_string()).hint(format!("Name a file that holds {wanted}"))
        })?;
        if is_right(&bytes) {
            return Ok(bytes);
        }
        let message = format!("{} does not hold {wanted}", file.display());
        Err(Error::needs_user(message).hint("Correct the file, or name another"))
    };
    file.as_deref().map(read).transpose()
}

fn certificates(pem: &[u8]) -> Vec<Certificate<'static>> {
    let items = parse_pem(pem).map_while(Result::ok);
    items
        .filter_map(|item| match item {
            PemItem::Certificate(certificate) => Some(certificate),
            _ => None,
        })
        .collect()
}
