//! Small filesystems that a test can fill, or copy from underneath.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use holdfast_testkit::{Launch, Product};

use crate::output_of;

/// Unmounted when dropped.
pub struct Mount {
    point: holdfast_testkit::Folder,
}

impl Mount {
    fn new(source: &Path, options: &[&str]) -> Self {
        let point = holdfast_testkit::Folder::new();
        output_of(
            Command::new("mount")
                .args(options)
                .arg(source)
                .arg(point.path()),
        );
        Self { point }
    }

    pub fn tmpfs(megabytes: u32) -> Self {
        Self::new(
            Path::new("tmpfs"),
            &["-t", "tmpfs", "-o", &format!("size={megabytes}m")],
        )
    }

    /// The journal is committed only by syncs, so that the image stands still while they do.
    pub fn ext4(image: &Path) -> Self {
        Self::new(image, &["-t", "ext4", "-o", "loop,commit=600"])
    }

    pub fn format_ext4(image: &Path, megabytes: u32) {
        let options = [
            "-q",
            "-b",
            "4096",
            "-m",
            "0",
            "-E",
            "lazy_itable_init=0,lazy_journal_init=0",
        ];
        output_of(
            Command::new("mkfs.ext4")
                .args(options)
                .arg(image)
                .arg(format!("{megabytes}M")),
        );
    }

    pub fn path(&self) -> &Path {
        self.point.path()
    }

    /// Takes all the space that is left, and gives the file that holds it.
    pub fn fill(&self) -> PathBuf {
        let path = self.path().join("filler");
        let mut filler = fs::File::create(&path).unwrap();
        while filler.write_all(&[1; 1024]).is_ok() {}
        path
    }

    pub fn holdfast(&self, policy: &str) -> Launch {
        let launch = Product::Holdfast.launch().in_folder(&self.point);
        launch.set("appendfsync", policy)
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        // Lazily, since a killed server's child may hold a file for a moment longer.
        let _ = Command::new("umount")
            .arg("--lazy")
            .arg(self.path())
            .status();
    }
}
