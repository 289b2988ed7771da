//! Chooses the form of a replica's snapshot, and finds the replicas that cannot hold the data.
//!
//! A stock replica drops its own data before it finds that it cannot load ours, and goes on past a
//! command that it lacks. So one that is not known to hold the data is refused instead.

use std::net::SocketAddr;
use std::time::Duration;

use holdfast_format::rdb::{Family, Target};
use holdfast_store::Store;
use holdfast_tls::Connector;

use crate::clients::Profile;
use crate::config::{Config, Credentials};
use crate::replication::errand::Interest;
use crate::replication::wire::Wire;

const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

/// What the data holds beyond what every replica loads.
#[derive(Clone, Copy)]
pub struct Needs {
    field_expiry: bool,
    short_back_lengths: bool,
}

impl Needs {
    pub const FIELD_EXPIRY: Self = Self {
        field_expiry: true,
        short_back_lengths: false,
    };

    pub fn of(store: &Store) -> Self {
        Self {
            field_expiry: store.has_field_expiry(),
            short_back_lengths: !store.streams_are_portable(),
        }
    }

    /// The form for a replica that loads up to `newest`, or why there is none.
    pub fn form_for(self, newest: Option<Target>) -> Result<Target, &'static str> {
        use Target::{Redis8, Redis62, Redis72, Redis74, Valkey9};
        match (self.field_expiry, self.short_back_lengths, newest) {
            (_, _, Some(Redis62)) => Err("replicas need Redis 7.2 or later"),
            (false, false, _) => Ok(Redis72),
            (_, _, Some(Valkey9)) => Ok(Valkey9),
            (_, true, Some(Redis8)) => Ok(Redis8),
            (_, false, Some(Redis74 | Redis8)) => Ok(Redis74),
            (_, true, _) => Err("a stream has an entry of a size that needs Redis 8.8 or Valkey 9"),
            (_, false, _) => Err("hash field expiry needs Redis 7.4 or Valkey 9"),
        }
    }
}

/// The newest files that a release loads.
pub fn target_of_release(family: Family, release: &str) -> Option<Target> {
    let mut numbers = release.split('.').map(str::parse::<u32>);
    Some(
        match (family, (numbers.next()?.ok()?, numbers.next()?.ok()?)) {
            (Family::Valkey, (9.., _)) => Target::Valkey9,
            (Family::Valkey, _) => Target::Redis72,
            (Family::Redis, release) if release >= (8, 8) => Target::Redis8,
            (Family::Redis, release) if release >= (7, 4) => Target::Redis74,
            (Family::Redis, release) if release >= (7, 2) => Target::Redis72,
            (Family::Redis, _) => Target::Redis62,
        },
    )
}

/// The only password that a replica may be shown: that of the user it has itself logged in as.
fn credentials_for(replica: &Profile, config: &Config) -> Credentials {
    let user = replica.login.user();
    let required = Credentials {
        user: Vec::new(),
        password: config.password.clone(),
    };
    let is_its_own = |it: &Credentials| {
        let is_named = it.user == *user.name || (it.user.is_empty() && *user.name == *b"default");
        is_named && user.has_password(&it.password)
    };
    let mut known = [config.primary_credentials(), required].into_iter();
    known.find(is_its_own).unwrap_or_default()
}

/// How to ask a replica for its version, which Redis does not give when it connects.
pub struct Probe {
    at: SocketAddr,
    credentials: Credentials,
    /// The replica came over TLS, so its password must not travel in the clear.
    is_confidential: bool,
    tls: Option<Connector>,
}

impl Probe {
    pub fn new(at: SocketAddr, replica: &Profile, config: &Config) -> Self {
        let is_confidential = replica.connection.is_tls();
        Self {
            at,
            credentials: credentials_for(replica, config),
            is_confidential,
            tls: config.tls.connector().filter(|_| is_confidential).cloned(),
        }
    }

    pub fn run(self, interest: Interest) -> Option<Target> {
        let host = self.at.ip().to_string();
        let ask = |tls, credentials| {
            let to = (&host[..], self.at.port());
            let wire = Wire::connect(to, tls, credentials, PROBE_TIMEOUT, interest.clone());
            let info = wire.and_then(|mut wire| wire.info()).ok()?;
            let release = |family, field| target_of_release(family, info.get(field)?);
            release(Family::Valkey, "valkey_version").or(release(Family::Redis, "redis_version"))
        };
        let anonymous = Credentials::default();
        let ask_twice = |tls| ask(tls, &anonymous).or_else(|| ask(tls, &self.credentials));
        if !self.is_confidential {
            return ask_twice(None);
        }
        // One that has no `tls-port` of its own has announced a plain one.
        (self.tls.as_ref().and_then(|tls| ask_twice(Some(tls)))).or_else(|| ask(None, &anonymous))
    }
}
