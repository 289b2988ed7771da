//! `--check-config`: finds what would stop a start, and changes nothing.

use std::io;
use std::path::Path;

use nix::unistd::{AccessFlags, access};
use socket2::SockAddr;
use tracing::warn;

use crate::Fatal;
use crate::acl::Users;
use crate::config::{Config, Loaded};
use crate::process::logging::Logger;
use crate::process::{SetupError, cannot, group_id};
use crate::startup::enter_folder;

/// It neither listens nor opens a data file, so it may run beside the server that it checks for.
pub fn check(loaded: Loaded) -> Result<(), Fatal> {
    Logger::install_bare();
    if let Some(note) = loaded.note_on_ignored() {
        warn!("{note}");
    }
    let mut config = loaded.config;
    enter_folder(&mut config)?;
    config.load_tls()?;
    Users::load(&config, loaded.users)?;
    check_data_files(&config)?;
    check_listeners(&config)?;
    if let Some(path) = &config.log_file {
        could_write(path).map_err(cannot(format!("open the log file {path:?}")))?;
    }
    if let Some(path) = &config.pid_file
        && let Err(error) = could_write(path)
    {
        warn!("Cannot write {path:?}: {error}");
    }
    Ok(())
}

fn check_data_files(config: &Config) -> Result<(), SetupError> {
    let (read, write) = (AccessFlags::R_OK, AccessFlags::W_OK);
    let needed = match config.append_only || !config.save_points.is_empty() {
        true => read | write,
        false => read,
    };
    let dir = config.dir();
    access(dir, needed).map_err(cannot(format!("use the folder {dir:?}")))?;
    let log_folder = dir.join(&config.aof_dir_name);
    let logs = log_folder.read_dir().into_iter().flatten().flatten();
    let files = [
        (dir.join(&config.rdb_file_name), read),
        (log_folder, needed),
    ];
    for (path, needed) in files.into_iter().chain(logs.map(|it| (it.path(), read))) {
        if path.exists() {
            access(&path, needed).map_err(cannot(format!("use {path:?}")))?;
        }
    }
    Ok(())
}

fn check_listeners(config: &Config) -> Result<(), SetupError> {
    let uses_tcp = config.port != 0 || config.tls_port != 0;
    for address in config.bind.iter().filter(|_| uses_tcp) {
        (address.resolve(0)).map_err(cannot(format!("listen on {address}")))?;
    }
    match &config.unix_socket {
        Some(path) => SockAddr::unix(path)
            .and_then(|_| could_create(path))
            .and_then(|()| group_id(&config.unix_socket_group).map(drop))
            .map_err(cannot(format!("listen on {path:?}"))),
        None if uses_tcp && !config.bind.is_empty() => Ok(()),
        None => Err(crate::net::nowhere_to_listen()),
    }
}

fn could_write(path: &Path) -> io::Result<()> {
    match path.metadata() {
        Ok(found) if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        Ok(_) => Ok(access(path, AccessFlags::W_OK)?),
        Err(_) => could_create(path),
    }
}

fn could_create(path: &Path) -> io::Result<()> {
    // The last dot makes a parent that is not a folder an error.
    let folder = std::path::absolute(path)?.with_file_name(".");
    Ok(access(&folder, AccessFlags::W_OK)?)
}
