//! Temporary data folders.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

/// A temporary folder, removed once its last clone is dropped.
#[derive(Clone, Debug)]
pub struct Folder(Arc<TempDir>);

impl Folder {
    /// An empty folder under the system's temporary folder.
    pub fn new() -> Self {
        Self::under(&std::env::temp_dir())
    }

    /// An empty folder under `parent`, for when the choice of disk matters.
    pub fn under(parent: &Path) -> Self {
        let created = TempDir::with_prefix_in("holdfast-", parent);
        let dir = created.unwrap_or_else(|e| panic!("creating in {}: {e}", parent.display()));
        Self(Arc::new(dir))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path().join(name)
    }

    /// Copies a file or a whole folder in as `name`. The copy is writable even if `source` is not.
    pub fn copy_in(&self, source: &Path, name: &str) {
        copy_tree(source, &self.join(name))
            .unwrap_or_else(|e| panic!("copying {}: {e}", source.display()));
    }

    /// Every file within, by its path from here.
    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let name = |path: PathBuf| {
            let relative = path.strip_prefix(self.path()).expect("a path within");
            relative.to_string_lossy().into_owned()
        };
        (files_under(self.path()).into_iter())
            .map(|(path, bytes)| (name(path), bytes))
            .collect()
    }

    /// Changes the bytes of the file `name`.
    #[track_caller]
    pub fn edit(&self, name: impl AsRef<Path>, change: impl FnOnce(&mut Vec<u8>)) {
        let path = self.join(name);
        let mut bytes = fs::read(&path).expect("reading a file");
        change(&mut bytes);
        fs::write(path, bytes).expect("writing a file");
    }

    /// A new folder holding a copy of only `name`.
    pub fn copy_of(&self, name: &str) -> Self {
        let copy = Self::new();
        copy.copy_in(&self.join(name), name);
        copy
    }
}

impl Default for Folder {
    fn default() -> Self {
        Self::new()
    }
}

/// Every file at or under `path`, with its bytes.
pub fn files_under(path: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    if !path.is_dir() {
        return [(path.to_owned(), fs::read(path).expect("reading a file"))].into();
    }
    (fs::read_dir(path).expect("listing a folder"))
        .flat_map(|entry| files_under(&entry.expect("listing a folder").path()))
        .collect()
}

fn copy_tree(from: &Path, to: &Path) -> std::io::Result<()> {
    if !from.is_dir() {
        // `fs::copy` would carry a read-only mode over.
        return std::io::copy(&mut fs::File::open(from)?, &mut fs::File::create(to)?).map(drop);
    }
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        copy_tree(&from.join(&name), &to.join(&name))?;
    }
    Ok(())
}
