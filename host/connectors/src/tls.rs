//! What a connector trusts, and how it proves who it is.

use crate::declaration::Value;
use crate::settings::Settings;
use anyhow::{Context, Result, bail, ensure};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};

/// Each is the path of a PEM file.
pub const OPTIONS: &[(&str, Value)] =
    &[("tls.ca", Value::Text), ("tls.certificate", Value::Text), ("tls.key", Value::Text)];

pub const LOGIN: &[(&str, Value)] = &[("username", Value::Text), ("password", Value::Credential)];

pub fn is_asked_for(settings: &Settings) -> bool {
    settings.under("tls.").next().is_some()
}

/// For a URL whose scheme decides. `secure` is the scheme with TLS.
pub fn refuse_unused(settings: &Settings, scheme: &str, secure: &str) -> Result<()> {
    ensure!(
        scheme == secure || !is_asked_for(settings),
        "the table has 'tls.…' options, and its URL is not encrypted\n  fix: begin it with {secure}://"
    );
    Ok(())
}

/// The server's certificate and name are always verified: against `'tls.ca'`, or else the system's.
pub fn config(settings: &Settings) -> Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match settings.get("tls.ca") {
        Some(path) => certificates(path)?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    let config =
        ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions()?.with_root_certificates(roots);
    match (settings.get("tls.certificate"), settings.get("tls.key")) {
        (None, None) => Ok(config.with_no_client_auth()),
        (Some(certificate), Some(key)) => {
            // The cause might quote the file.
            let secret = PrivateKeyDer::from_pem_file(key).ok();
            let secret = secret
                .with_context(|| format!("{key}: this is not a readable private key in PEM"))?;
            Ok(config.with_client_auth_cert(certificates(certificate)?, secret)?)
        }
        _ => {
            bail!("only one of 'tls.certificate' and 'tls.key' is set\n  fix: set both, or neither")
        }
    }
}

fn certificates(path: &str) -> Result<Vec<CertificateDer<'static>>> {
    let all = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let all = all.with_context(|| format!("{path}: cannot read certificates"))?;
    ensure!(!all.is_empty(), "{path}: this holds no certificate in PEM");
    Ok(all)
}
