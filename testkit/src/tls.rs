//! A certificate authority made for one test, and servers and clients that use it.

use std::fs;
use std::io;
use std::path::PathBuf;

use holdfast_tls::{Authorities, Connector, Identity, NameCheck, Protocols};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    date_time_ymd,
};

use crate::{Client, Folder, Launch, Server};

/// A folder with `ca.crt`, and a `.crt` and a `.key` for each of `server`, `client` and `expired`.
/// These bear names such as `server.test`, never the address at which a test reaches them.
#[derive(Clone)]
pub struct Certificates(pub Folder);

impl Certificates {
    pub fn generate() -> Self {
        let this = Self(Folder::new());
        let save = |name: &str, pem: String| fs::write(this.path(name), pem).expect("writing PEM");
        let describe = |name: &str| {
            let params = CertificateParams::new([format!("{name}.test")]);
            let mut params = params.expect("a valid name");
            params.distinguished_name.push(DnType::CommonName, name);
            params.use_authority_key_identifier_extension = true;
            (params, KeyPair::generate().expect("a key"))
        };
        let (mut params, key) = describe("ca");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        save("ca.crt", params.self_signed(&key).expect("signing").pem());
        let issuer = Issuer::new(params, key);
        for name in ["server", "client", "expired"] {
            let (mut params, key) = describe(name);
            if name == "expired" {
                params.not_after = date_time_ymd(2001, 1, 1);
            }
            let certificate = params.signed_by(&key, &issuer).expect("signing");
            save(&format!("{name}.crt"), certificate.pem());
            save(&format!("{name}.key"), key.serialize_pem());
        }
        this
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// The certificate and key that are called `name`.
    pub fn identity(&self, name: &str) -> Identity {
        let [certificate, key] = ["crt", "key"].map(|end| self.path(&format!("{name}.{end}")));
        Identity::load(&certificate, &key).expect("a certificate and its key")
    }

    /// Trusts this authority, and shows `identity`.
    pub fn connector(&self, identity: Option<&Identity>, protocols: Protocols) -> Connector {
        let authorities = Authorities::load(Some(&self.path("ca.crt")), None);
        let authorities = authorities.ok().flatten().expect("an authority");
        Connector::new(&authorities, NameCheck::Skipped, identity, protocols)
    }

    /// A client of the server's TLS port that shows `client.crt`.
    #[track_caller]
    pub fn client(&self, server: &Server) -> Client {
        let connector = self.connector(Some(&self.identity("client")), Protocols::Both);
        Client::connect_with(server.tls_port(), Some(&connector)).expect("a TLS connection")
    }

    /// Whether a client that shows `identity` is answered, or else why not.
    pub fn ping(
        &self,
        server: &Server,
        identity: Option<&Identity>,
        protocols: Protocols,
    ) -> io::Result<()> {
        let connector = self.connector(identity, protocols);
        let mut client = Client::connect_with(server.tls_port(), Some(&connector))?;
        client.try_call(&["PING"]).map(drop)
    }
}

impl Launch {
    /// Adds a TLS port beside the plain one.
    pub fn with_tls(self, certificates: &Certificates) -> Self {
        let port = self.tls_port().to_string();
        self.set("tls-port", port)
            .set("tls-cert-file", certificates.path("server.crt"))
            .set("tls-key-file", certificates.path("server.key"))
            .set("tls-ca-cert-file", certificates.path("ca.crt"))
    }
}

impl Server {
    pub fn tls_port(&self) -> u16 {
        self.launch().tls_port()
    }

    /// Follows the TLS port of `primary`, without waiting for the link.
    #[track_caller]
    pub fn follow_over_tls(&self, primary: &Server) {
        let mut client = self.client();
        client.run_ok("CONFIG SET tls-replication yes");
        client.run_ok(&format!("REPLICAOF 127.0.0.1 {}", primary.tls_port()));
    }

    /// Waits until `primary` lists this replica by its TLS port, and it has all the primary's data.
    #[track_caller]
    pub fn assert_mirrors_over_tls(&self, primary: &Server, context: &str) {
        self.wait_for_link_as(self.tls_port(), primary);
        self.reach_offset_of(primary);
        self.state().assert_same(&primary.state(), context);
    }
}
