//! One user, built up by rules such as `on`, `>password` and `(+get ~cache:*)`.
//!
//! Invariant: applying `describe`'s words to a new user gives the same user, so no name or rule may
//! hold white space.

use holdfast_commands::{Keyword, echo};
use sha2::{Digest, Sha256};
use subtle::{Choice, ConstantTimeEq};

use super::{DEFAULT_USER, Denial, Request, Selector};

type PasswordDigest = [u8; 32];

pub(super) fn digest(password: &[u8]) -> PasswordDigest {
    Sha256::digest(password).into()
}

/// Whether the text stays one word on one line when it is written to a file.
pub(super) fn is_one_word(text: &[u8]) -> bool {
    !text.iter().any(|byte| matches!(byte, 0 | 9..=13 | b' '))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("Syntax error")]
    Syntax,
    #[error("Unknown command or category name in ACL")]
    UnknownName,
    #[error("Allowing first-arg of a subcommand is not supported")]
    ArgumentOfSubcommand,
    #[error(
        "The password hash must be exactly 64 characters and contain only lowercase hexadecimal \
         characters"
    )]
    BadDigest,
    #[error("The password you are trying to remove from the user does not exist")]
    NoSuchPassword,
    #[error(
        "Adding a pattern after the * pattern (or the 'all{0}' flag) is not valid and does not \
         have any effect. Try 'reset{0}' to start with an empty list of {1}"
    )]
    PatternAfterAll(&'static str, &'static str),
}

#[derive(Debug, thiserror::Error)]
pub enum RuleError {
    #[error("Usernames can't contain spaces or null characters")]
    BadName,
    #[error("Usernames can't be empty")]
    NoName,
    #[error("Unmatched parenthesis in acl selector starting at '{0}'.")]
    Unclosed(String),
    #[error("Error in ACL SETUSER modifier '{rule}': {flaw}")]
    Rule {
        /// Counted from 1.
        position: usize,
        rule: String,
        flaw: Flaw,
    },
}

/// A rule as an error may repeat it: cut off where a password could start.
fn without_secret(rule: &[u8]) -> String {
    match rule.iter().position(|byte| b"<>#!".contains(byte)) {
        Some(at) => format!("{}...", echo(&rule[..=at])),
        None => echo(rule).into(),
    }
}

#[derive(Clone, PartialEq)]
pub struct User {
    pub name: Box<[u8]>,
    pub enabled: bool,
    pub needs_no_password: bool,
    /// Only shown: every RESTORE payload is checked in full.
    skips_sanitizing: bool,
    passwords: Vec<PasswordDigest>,
    pub root: Selector,
    pub selectors: Vec<Selector>,
}

impl User {
    /// `all_channels` is `acl-pubsub-default`, here and in `apply`.
    pub fn new(name: &[u8], all_channels: bool) -> Result<Self, RuleError> {
        match name {
            [] => Err(RuleError::NoName),
            _ if !is_one_word(name) => Err(RuleError::BadName),
            _ => Ok(Self {
                root: Selector::new(all_channels),
                ..Self::powerless(name)
            }),
        }
    }

    pub(super) fn powerless(name: &[u8]) -> Self {
        Self {
            name: name.into(),
            enabled: false,
            needs_no_password: false,
            skips_sanitizing: false,
            passwords: Vec::new(),
            root: Selector::new(false),
            selectors: Vec::new(),
        }
    }

    /// The default user as `requirepass` alone makes it.
    pub fn built_in(password: &[u8]) -> Self {
        let mut user = Self {
            enabled: true,
            root: Selector::everything(),
            ..Self::powerless(DEFAULT_USER)
        };
        user.set_only_password(password);
        user
    }

    pub(super) fn set_only_password(&mut self, password: &[u8]) {
        self.needs_no_password = password.is_empty();
        self.passwords = Vec::from_iter((!password.is_empty()).then(|| digest(password)));
    }

    /// The user after `words`. A selector may be one word, or be spread over several.
    pub fn apply(
        mut self,
        words: &[impl AsRef<[u8]>],
        all_channels: bool,
    ) -> Result<Self, RuleError> {
        let mut words = words.iter().map(AsRef::as_ref).zip(1..);
        while let Some((first, position)) = words.next() {
            let mut rule = first.to_vec();
            while rule.starts_with(b"(") && !rule.ends_with(b")") {
                let unclosed = || RuleError::Unclosed(without_secret(first));
                rule.push(b' ');
                rule.extend(words.next().ok_or_else(unclosed)?.0);
            }
            (self.apply_rule(&rule, all_channels)).map_err(|flaw| RuleError::Rule {
                position,
                rule: without_secret(&rule),
                flaw,
            })?;
        }
        Ok(self)
    }

    fn apply_rule(&mut self, rule: &[u8], all_channels: bool) -> Result<(), Flaw> {
        match (Keyword::new(rule).name(), rule) {
            (_, []) => {}
            (b"on", _) => self.enabled = true,
            (b"off", _) => self.enabled = false,
            (b"sanitize-payload", _) => self.skips_sanitizing = false,
            (b"skip-sanitize-payload", _) => self.skips_sanitizing = true,
            (word @ (b"nopass" | b"resetpass"), _) => {
                self.needs_no_password = word == b"nopass";
                self.passwords.clear();
            }
            (b"clearselectors", _) => self.selectors.clear(),
            (b"reset", _) => {
                *self = Self::powerless(&self.name);
                self.root = Selector::new(all_channels);
            }
            (_, [b'>', password @ ..]) => self.add_password(digest(password)),
            (_, [b'#', text @ ..]) => self.add_password(parse_digest(text)?),
            (_, [b'<', password @ ..]) => self.remove_password(digest(password))?,
            (_, [b'!', text @ ..]) => self.remove_password(parse_digest(text)?)?,
            (_, [b'(', rules @ .., b')']) => {
                let mut selector = Selector::new(all_channels);
                for rule in rules.split(|byte| *byte == b' ') {
                    // Once written out, it would close the selector early.
                    if rule.ends_with(b")") {
                        return Err(Flaw::Syntax);
                    }
                    selector.apply(rule)?;
                }
                self.selectors.push(selector);
            }
            _ => self.root.apply(rule)?,
        }
        Ok(())
    }

    fn add_password(&mut self, digest: PasswordDigest) {
        self.needs_no_password = false;
        if !self.passwords.contains(&digest) {
            self.passwords.push(digest);
        }
    }

    fn remove_password(&mut self, digest: PasswordDigest) -> Result<(), Flaw> {
        let at = self.passwords.iter().position(|held| *held == digest);
        self.passwords.remove(at.ok_or(Flaw::NoSuchPassword)?);
        Ok(())
    }

    /// Takes the same time whichever password matches, and however nearly.
    pub(super) fn accepts(&self, digest: &PasswordDigest) -> bool {
        let matched =
            (self.passwords.iter()).fold(Choice::from(0), |any, held| any | held[..].ct_eq(digest));
        self.enabled && (self.needs_no_password || matched.into())
    }

    /// Whether this is one of its passwords. A user that needs none has none.
    pub fn has_password(&self, password: &[u8]) -> bool {
        !self.needs_no_password && self.accepts(&digest(password))
    }

    fn all_selectors(&self) -> impl Iterator<Item = &Selector> {
        std::iter::once(&self.root).chain(&self.selectors)
    }

    /// One selector must permit the whole request. If none does, gives the nearest miss.
    pub fn check(&self, request: Request<'_>) -> Result<(), Denial> {
        let mut nearest = Denial::Command;
        for selector in self.all_selectors() {
            match selector.check(request) {
                Ok(()) => return Ok(()),
                Err(denial) => nearest = nearest.max(denial),
            }
        }
        Err(nearest)
    }

    /// Whether the request may also read keys that it does not name.
    pub fn may_read_any_key_in(&self, request: Request<'_>) -> bool {
        (self.all_selectors()).any(|one| one.reads_every_key() && one.check(request).is_ok())
    }

    pub fn may_hear(&self, topic: &[u8], is_pattern: bool) -> bool {
        (self.all_selectors()).any(|selector| selector.permits_channel(topic, is_pattern))
    }

    pub fn flags(&self) -> Vec<&'static str> {
        let mut flags = vec![if self.enabled { "on" } else { "off" }];
        flags.extend(self.needs_no_password.then_some("nopass"));
        flags.push(match self.skips_sanitizing {
            true => "skip-sanitize-payload",
            false => "sanitize-payload",
        });
        flags
    }

    pub fn password_digests(&self) -> impl ExactSizeIterator<Item = String> {
        self.passwords.iter().map(hex::encode)
    }

    /// The line `user name rule ...`, with single spaces between its words.
    pub fn describe(&self) -> Vec<u8> {
        let mut words = vec![b"user".to_vec(), self.name.to_vec()];
        words.extend(self.flags().into_iter().map(Vec::from));
        words.extend(self.password_digests().map(|hex| format!("#{hex}").into()));
        words.push(self.root.describe());
        let bracketed = |selector: &Selector| [b"(", &selector.describe()[..], b")"].concat();
        words.extend(self.selectors.iter().map(bracketed));
        words.join(&b' ')
    }
}

fn parse_digest(text: &[u8]) -> Result<PasswordDigest, Flaw> {
    let mut digest = PasswordDigest::default();
    let is_valid =
        !text.iter().any(u8::is_ascii_uppercase) && hex::decode_to_slice(text, &mut digest).is_ok();
    is_valid.then_some(digest).ok_or(Flaw::BadDigest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_user_is_rebuilt_exactly_from_its_description() {
        const RULES: &str = "on,off,nopass,resetpass,>a,>b,<a,reset,skip-sanitize-payload,~a,%R~a,\
            %W~a,%R~*,%W~*,~*,~,~(,~a),~a b,resetkeys,&c,&*,resetchannels,+@all,-@all,+@read,\
            -@dangerous,+@admin,+get,-get,+config,-config,+config|get,-config|set,+select|0,\
            +select|a\nb,+select,-select,-@connection,(,),(+get,~k),(~a)),(&x +@read),clearselectors";
        let rules: Vec<_> = RULES.split(',').collect();
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut user = User::new(b"u", random.bool()).unwrap();
            for _ in 0..12 {
                let words = random.choose_multiple(&rules, 2);
                user = user.clone().apply(&words, random.bool()).unwrap_or(user);
            }
            let line = user.describe();
            let words: Vec<_> = line.split(u8::is_ascii_whitespace).skip(2).collect();
            let blank = User::new(b"u", random.bool()).unwrap();
            let rebuilt = blank.apply(&words, random.bool()).unwrap();
            assert!(rebuilt == user, "seed {seed}: {}", line.escape_ascii());
        }
    }
}
