//! How a TLS server proves who it is, and what to do when it cannot.

use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::{
    AlertDescription, CertificateError, ClientConfig, ConfigBuilder, DigitallySignedStruct, Error,
    RootCertStore, SignatureScheme, WantsVerifier,
};

const PIN: &str = "To trust exactly this certificate, add ?tls_certificate=FILE to the URL";
pub const IF_PLAIN: &str = "If it does not speak TLS, use redis in place of rediss";

/// The certificates that are accepted.
#[derive(Clone)]
pub struct Trust(pub(super) TlsConnector);

/// Whom a link expects to find at its upstream.
#[derive(Clone)]
pub struct Identity {
    pub(super) trust: Trust,
    pub(super) name: ServerName<'static>,
}

impl Trust {
    /// The system's authorities, or those in `SSL_CERT_FILE` and `SSL_CERT_DIR` if either is set.
    pub fn system() -> Result<Self> {
        let found = rustls_native_certs::load_native_certs();
        let cause = found.errors.first().map(|error| format!(" ({error})")).unwrap_or_default();
        ensure!(
            !found.certs.is_empty(),
            "found no certificate authority to trust{cause}: set SSL_CERT_FILE to a PEM file"
        );
        Self::authorities(found.certs)
    }

    pub(super) fn authorities(authorities: Vec<CertificateDer<'static>>) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(authorities);
        Ok(Self(Arc::new(builder()?.with_root_certificates(roots).with_no_client_auth()).into()))
    }

    /// Exactly the certificates in this PEM file, whatever their names, dates and signers.
    pub fn pinned(file: &Path) -> Result<Self> {
        let certificates: Vec<_> =
            CertificateDer::pem_file_iter(file)?.collect::<Result<_, _>>()?;
        ensure!(!certificates.is_empty(), "it has no certificate in PEM format");
        let algorithms = provider().signature_verification_algorithms;
        let verifier = Arc::new(Pinned { certificates, algorithms });
        let config = builder()?.dangerous().with_custom_certificate_verifier(verifier);
        Ok(Self(Arc::new(config.with_no_client_auth()).into()))
    }

    pub fn identity(&self, name: &str) -> Result<Identity> {
        let parsed = name.trim_matches(['[', ']']).to_owned().try_into();
        let name = parsed.with_context(|| format!("{name:?} is no host name or IP address"))?;
        Ok(Identity { trust: self.clone(), name })
    }
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is far lighter to build")]
pub(super) fn provider() -> CryptoProvider {
    crypto::ring::default_provider()
}

fn builder() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>, Error> {
    ClientConfig::builder_with_provider(provider().into()).with_safe_default_protocol_versions()
}

/// A certificate is public, so the server must still sign the handshake with its key.
#[derive(Debug)]
struct Pinned {
    certificates: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let is_pinned = self.certificates.iter().any(|pinned| pinned == presented);
        let verified = is_pinned.then(ServerCertVerified::assertion);
        verified.ok_or(CertificateError::ApplicationVerificationFailure.into())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// Why a handshake failed, and the next step.
pub(super) fn explain(error: &io::Error) -> anyhow::Error {
    let cause = match cause_of(error) {
        Some(Error::InvalidCertificate(flaw)) => explain_certificate(flaw),
        Some(Error::AlertReceived(AlertDescription::CertificateRequired)) => {
            "the server wants a client certificate, and lockstorm has none to give. Use a server \
             with `tls-auth-clients no` or `optional`"
                .into()
        }
        Some(Error::AlertReceived(AlertDescription::HandshakeFailure)) => {
            "the server refused it. It wants a client certificate, which lockstorm has not, or it \
             has no cipher suite with ECDHE and AES-GCM or ChaCha20"
                .into()
        }
        Some(Error::InvalidMessage(_)) => format!("the server's answer is not TLS. {IF_PLAIN}"),
        Some(other) => other.to_string(),
        None => format!("the server closed the connection ({error}). {IF_PLAIN}"),
    };
    anyhow!("the TLS handshake failed: {cause}")
}

/// Nothing, if it was the connection that failed and not TLS.
pub(super) fn cause_of(error: &io::Error) -> Option<&Error> {
    error.get_ref()?.downcast_ref()
}

fn explain_certificate(flaw: &CertificateError) -> String {
    let date = |time: &UnixTime| {
        jiff::Timestamp::from_second(time.as_secs() as i64).unwrap_or(jiff::Timestamp::MAX)
    };
    let detail = match flaw {
        CertificateError::Other(other) => other.0.downcast_ref::<webpki::Error>(),
        _ => None,
    };
    let problem = match (flaw, detail) {
        (CertificateError::NotValidForNameContext { presented, .. }, _) if presented.is_empty() => {
            format!("names no host: it has no subjectAltName, and a CN does not count. {PIN}")
        }
        (CertificateError::NotValidForNameContext { expected, presented }, _) => {
            let names: Vec<&str> = presented.iter().map(|name| bare(name)).collect();
            format!(
                "is for {}, and not for {}. If that is your server, add ?tls_name=NAME to the \
                 URL, with a name that the certificate is for",
                names.join(", "),
                expected.to_str()
            )
        }
        (CertificateError::UnknownIssuer, _) => format!(
            "is not signed by an authority that is trusted. Set SSL_CERT_FILE to a PEM file with \
             its authority's certificate, and any between the two. {PIN}"
        ),
        (CertificateError::BadSignature, _) => {
            "has a signature that does not match. If SSL_CERT_FILE is set, it may hold another \
             authority of the same name"
                .into()
        }
        (CertificateError::ExpiredContext { not_after, .. }, _) => {
            format!("expired at {}. Renew it. {PIN}", date(not_after))
        }
        (CertificateError::NotValidYetContext { not_before, .. }, _) => {
            format!("is not valid before {}. Check this machine's clock", date(not_before))
        }
        (CertificateError::ApplicationVerificationFailure, _) => {
            "is not in the file that tls_certificate names. That option takes the servers' own \
             certificates. For their authority's, set SSL_CERT_FILE"
                .into()
        }
        (_, Some(webpki::Error::CaUsedAsEndEntity)) => format!(
            "is marked as an authority's (CA:TRUE), as a self-signed one from `openssl req -x509` \
             is, so no authority can vouch for it as a server's. {PIN}"
        ),
        (_, Some(webpki::Error::UnsupportedCertVersion)) => {
            "is of X.509 version 1, which cannot be verified. Issue it again with a subjectAltName"
                .into()
        }
        _ => format!("is refused: {flaw}"),
    };
    format!("the server's certificate {problem}")
}

/// The name in `DnsName("name")` or `IpAddress(name)`.
fn bare(name: &str) -> &str {
    name.split_once('(').map_or(name, |(_, inner)| inner.trim_matches(['"', ')']))
}
