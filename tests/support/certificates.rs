//! A private CA, and servers that use it.

use std::process::Command;
use std::sync::LazyLock;

use tempfile::TempDir;

use crate::scratch;

/// The paths of PEM files: a CA, and a certificate from it for 127.0.0.1 that serves for servers and clients.
pub struct Certificates {
    /// The CA's certificate.
    pub ca: String,
    /// The certificate that it has signed.
    pub cert: String,
    /// The key of that.
    pub key: String,
    _directory: TempDir,
}

impl Certificates {
    /// The ones that this process's servers use.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Certificates> = LazyLock::new(Certificates::generate);
        &SHARED
    }

    /// Makes a new CA.
    pub fn generate() -> Self {
        let directory = scratch::directory();
        for subject in [
            "-subj /CN=ca -keyout ca-key -out ca",
            "-subj /CN=leaf -keyout key -out cert -CA ca -CAkey ca-key \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        ] {
            let arguments = format!("req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 {subject}");
            let output = Command::new("openssl").args(arguments.split(' ')).current_dir(&directory).output();
            let output = output.expect("cannot run openssl; scripts/test installs what the tests need");
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
        let [ca, cert, key] = ["ca", "cert", "key"].map(|name| directory.path().join(name).display().to_string());
        Self { ca, cert, key, _directory: directory }
    }
}

/// How clients reach a Redis, and how Redis servers reach each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    /// TCP.
    Plain,
    /// TLS, with [`Certificates::shared`].
    Tls,
}

impl Transport {
    /// The URL of `ports` on loopback. `kind` ends its scheme, as `+cluster` does.
    pub(crate) fn url(self, kind: &str, ports: impl IntoIterator<Item = u16>, path: &str) -> String {
        let hosts = ports.into_iter().map(|port| format!("127.0.0.1:{port}")).collect::<Vec<_>>().join(",");
        match self {
            Self::Plain => format!("redis{kind}://{hosts}{path}"),
            Self::Tls => format!("rediss{kind}://{hosts}{path}?ca={}", Certificates::shared().ca),
        }
    }
}
