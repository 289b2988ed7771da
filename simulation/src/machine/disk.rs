//! The machine as the product sees it, through `Disk` and `File`.

use std::io::{self, IoSlice};
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use holdfast_durable::disk::{Contents, Disk, File, Lock};

use super::bytes::{Bytes, Harm};
use super::runtime::Deferred;
use super::tree::Node;
use super::{Course, Machine, State, SyncSite, os_error};

impl Course {
    fn end<T>(self, value: T) -> io::Result<T> {
        match self {
            Self::Succeeds => Ok(value),
            Self::FailsLate(error) => Err(error),
        }
    }
}

impl State {
    fn create(&mut self, path: &Path, bytes: Option<Bytes>) -> io::Result<Node> {
        let course = self.begin(format_args!("create {path:?}"))?;
        let place = self.tree.place(path)?;
        if self.tree.at(&place).is_some() {
            return Err(os_error(libc::EEXIST));
        }
        let node = self.nodes.len();
        self.nodes.push(bytes);
        self.tree.name(node, place);
        course.end(node)
    }

    /// How long a file could be without the disk running out of space.
    fn longest(&mut self, node: Node) -> io::Result<usize> {
        let held = match self.faults.voids_reservations {
            true => self.bytes(node)?.read().len(),
            false => self.bytes(node)?.space(),
        };
        Ok((self.faults.capacity).map_or(usize::MAX, |all| {
            held + all.saturating_sub(self.used_space())
        }))
    }

    fn out_of_space(&mut self) -> io::Error {
        self.troubles += 1;
        os_error(libc::ENOSPC)
    }

    pub(super) fn write(&mut self, file: &Handle, offset: usize, all: &[u8]) -> io::Result<usize> {
        let (mut len, path) = (all.len(), &file.path);
        let course = self.begin(format_args!("write {len} at {offset} of {path:?}"))?;
        let fails = matches!(course, Course::FailsLate(_));
        if len > 1 && (fails || self.rng.u8(..32) == 0) {
            len = self.rng.usize(1..len);
        }
        len = len.min(self.longest(file.node)?.saturating_sub(offset));
        if len == 0 && !all.is_empty() {
            return Err(self.out_of_space());
        }
        self.bytes(file.node)?.write(offset, &all[..len]);
        if fails && !self.is_stopped {
            // A write that did something reports only that, and leaves the error to the next.
            self.fail_next_call();
        }
        Ok(len)
    }

    /// Ends a sync that began at `mark`.
    pub(super) fn sync(&mut self, file: &Handle, mark: u64, site: SyncSite) -> io::Result<()> {
        self.sync_sites.insert(site);
        if self.rng.f32() < self.faults.sync_failure_rate {
            self.fail_next_call();
        }
        let course = self.begin(format_args!("sync {:?} for {site}", file.path))?;
        let bytes = self.nodes[file.node]
            .as_mut()
            .expect("a handle is a file's");
        match course {
            _ if self.is_stopped || self.ignored_sync == Some(site) => {}
            Course::Succeeds => bytes.sync(mark),
            Course::FailsLate(_) => {
                let (rng, sector, stale) = (&mut self.rng, self.sector, &self.stale[..]);
                bytes.fail_sync(mark, &mut Harm { rng, sector, stale });
            }
        }
        course.end(())
    }

    fn wait_for_sync(&mut self) {
        if !self.is_stopped {
            let time = self.next_sync_time();
            self.now += time;
        }
    }
}

#[derive(Clone)]
pub(super) struct Handle {
    pub node: Node,
    path: PathBuf,
}

struct Opened(Machine, Handle);

impl Machine {
    fn opened(&self, node: Node, path: &Path) -> Arc<dyn File> {
        let path = path.to_owned();
        Arc::new(Opened(self.clone(), Handle { node, path }))
    }
}

struct Held(Machine, PathBuf);

impl Drop for Held {
    fn drop(&mut self) {
        self.0.state().locks.remove(&self.1);
    }
}

impl Disk for Machine {
    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let mut state = self.state();
        state.begin(format_args!("list {folder:?}"))?.end(())?;
        let names = state.tree.children(state.tree.find(folder)?);
        Ok(names.map(|(name, _)| name.to_owned()).collect())
    }

    fn map(&self, path: &Path) -> io::Result<Contents> {
        let mut state = self.state();
        state.begin(format_args!("read {path:?}"))?.end(())?;
        let node = state.tree.find(path)?;
        Ok(Box::new(state.bytes(node)?.read().to_vec()))
    }

    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        let node = self.state().create(path, Some(Bytes::default()))?;
        Ok(self.opened(node, path))
    }

    fn open(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        let mut state = self.state();
        state.begin(format_args!("open {path:?}"))?.end(())?;
        Ok(self.opened(state.tree.find(path)?, path))
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        self.state().create(path, None).map(drop)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.state();
        let course = state.begin(format_args!("rename {from:?} to {to:?}"))?;
        let (node, place) = (state.tree.find(from)?, state.tree.place(to)?);
        state.tree.name(node, place);
        course.end(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut state = self.state();
        let course = state.begin(format_args!("remove {path:?}"))?;
        let node = state.tree.find(path)?;
        let freed = state.bytes(node)?.read().to_vec();
        if !freed.is_empty() {
            state.stale = freed;
        }
        state.tree.unname(node);
        course.end(())
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        let mut state = self.state();
        let course = state.begin(format_args!("remove {path:?}"))?;
        let node = state.tree.find(path)?;
        if state.tree.children(node).next().is_some() {
            return Err(os_error(libc::ENOTEMPTY));
        }
        state.tree.unname(node);
        course.end(())
    }

    fn sync_dir(&self, folder: &Path) -> io::Result<()> {
        let (mut state, site) = (self.state(), Location::caller());
        state.sync_sites.insert(site);
        state.wait_for_sync();
        (state.begin(format_args!("sync {folder:?} for {site}"))?).end(())?;
        let folder = state.tree.find(folder)?;
        if state.ignored_sync != Some(site) {
            state.tree.sync(folder);
        }
        Ok(())
    }

    fn sync_file(&self, path: &Path) -> io::Result<()> {
        let node = self.state().tree.find(path)?;
        self.opened(node, path).sync()
    }

    fn lock(&self, folder: &Path, name: &str) -> io::Result<Option<Lock>> {
        let (mut state, path) = (self.state(), folder.join(name));
        state.begin(format_args!("lock {path:?}"))?.end(())?;
        let is_free = state.locks.insert(path.clone());
        Ok(is_free.then(|| Box::new(Held(self.clone(), path)) as Lock))
    }
}

impl File for Opened {
    fn write_at(&self, offset: u64, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        let bytes = Vec::from_iter(parts.iter().map(|part| &**part)).concat();
        let mut state = self.0.state();
        let Some(deferred) = &mut state.deferred else {
            return state.write(&self.1, offset as usize, &bytes);
        };
        let len = bytes.len();
        deferred.push(Deferred::Write(self.1.clone(), offset as usize, bytes));
        Ok(len)
    }

    fn sync(&self) -> io::Result<()> {
        let (mut state, site) = (self.0.state(), Location::caller());
        if let Some(deferred) = &mut state.deferred {
            deferred.push(Deferred::Sync(self.1.clone(), site));
            return Ok(());
        }
        let mark = state.bytes(self.1.node)?.mark();
        state.wait_for_sync();
        state.sync(&self.1, mark, site)
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        let mut state = self.0.state();
        let course = state.begin(format_args!("truncate {:?} to {len}", self.1.path))?;
        state.bytes(self.1.node)?.truncate(len as usize);
        course.end(())
    }

    fn reserve(&self, offset: u64, len: u64) -> io::Result<()> {
        let (mut state, end) = (self.0.state(), (offset + len) as usize);
        let course = state.begin(format_args!("reserve {:?} to {end}", self.1.path))?;
        if end > state.longest(self.1.node)? {
            return Err(state.out_of_space());
        }
        state.bytes(self.1.node)?.reserve(end);
        course.end(())
    }
}
