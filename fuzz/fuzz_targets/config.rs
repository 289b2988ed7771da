//! A config file is refused or accepted, and each accepted value and user reads back as it is shown.

#![no_main]

extern crate holdfast_fuzz; // For its allocator.

use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use holdfast::{Config, Known, Loaded, SETTINGS, Users};
use holdfast_format::words;
use libfuzzer_sys::Corpus;
use tempfile::NamedTempFile;

static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());

/// An `include` would have the fuzzer read whatever files it can name.
fn includes(line: &[u8]) -> bool {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    let words = words::split(line.trim_ascii()).unwrap_or_default();
    words
        .iter()
        .any(|word| word.eq_ignore_ascii_case(b"include"))
}

fn fill_file(bytes: &[u8]) {
    FILE.as_file().write_all_at(bytes, 0).unwrap();
    FILE.as_file().set_len(bytes.len() as u64).unwrap();
}

/// Takes `FILE` as the `aclfile`. Its users, if it is accepted, must survive `ACL SAVE` and `LOAD`.
fn check_acl_file() {
    let mut config = Config::default();
    config.acl_file = Some(FILE.path().into());
    match Users::load(&config, Vec::new()) {
        Ok(users) => assert_users_reload(&users, &config),
        Err(error) => drop(error.to_string()),
    }
}

fn assert_users_reload(users: &Users, config: &Config) {
    let saved = users.to_file();
    fill_file(&saved);
    let again = Users::load(config, Vec::new()).unwrap().to_file();
    assert_eq!(
        again.escape_ascii().to_string(),
        saved.escape_ascii().to_string()
    );
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| -> Corpus {
    if input.split(|&byte| byte == b'\n').any(includes) {
        return Corpus::Reject;
    }
    fill_file(input);
    check_acl_file();
    fill_file(input);
    match Loaded::from_arguments(vec![FILE.path().into()]) {
        Ok(Loaded {
            mut config, users, ..
        }) => {
            let _ = (
                config.persistence(),
                config.thresholds(),
                config.cron_period(),
            );
            for known in SETTINGS.iter().map(Known::Ours) {
                let shown = config.get(known).unwrap();
                assert_eq!(config.set(known, &shown), Ok(()), "{}", known.name());
                assert_eq!(config.get(known), Some(shown), "{}", known.name());
            }
            // The input must not choose which file is read.
            config.acl_file = None;
            if let Ok(users) = Users::load(&config, users) {
                config.acl_file = Some(FILE.path().into());
                assert_users_reload(&users, &config);
            }
        }
        Err(error) => drop(error.to_string()),
    }
    Corpus::Keep
});
