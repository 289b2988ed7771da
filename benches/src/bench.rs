//! What measures share: equal settings for every server, and files that are made only once.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use holdfast_testkit::{Folder, Launch, Product, Server};

use crate::data::{DataSet, Shape};

/// How data lies on disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Rdb,
    /// An AOF with nine tenths of the keys in an RDB base.
    Hybrid,
    /// An AOF that was never rewritten.
    Log,
}

impl Form {
    pub fn file_name(self) -> &'static str {
        if self == Self::Rdb {
            "dump.rdb"
        } else {
            "appendonlydir"
        }
    }

    fn appendonly(self) -> &'static str {
        if self == Self::Rdb { "no" } else { "yes" }
    }
}

/// A data set as one product wrote it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Files {
    pub shape: Shape,
    pub form: Form,
    pub writer: Product,
}

pub struct Bench {
    /// The size of the run: the number of small keys.
    pub keys: u64,
    dir: PathBuf,
    written: HashMap<Files, Folder>,
}

impl Bench {
    pub fn new(keys: u64, dir: PathBuf) -> Self {
        Self {
            keys,
            dir,
            written: HashMap::new(),
        }
    }

    pub fn data(&self, shape: Shape) -> DataSet {
        DataSet::new(shape, self.keys)
    }

    /// The unit of every wait and window: two seconds at three million keys.
    pub fn spell(&self) -> Duration {
        Duration::from_micros(self.keys * 2 / 3).max(Duration::from_millis(100))
    }

    /// A server that has loaded a data set from its own files.
    pub fn holding(&mut self, product: Product, shape: Shape, form: Form) -> Server {
        let writer = product;
        self.launch_on(
            product,
            Files {
                shape,
                form,
                writer,
            },
        )
        .start()
    }

    /// A server in an empty folder, with no background saves but those asked for.
    pub fn launch(&self, product: Product, form: Form) -> Launch {
        // Otherwise this server would pay for writing back what the last one left in the cache.
        nix::unistd::sync();
        product
            .launch()
            .in_folder(&Folder::under(&self.dir))
            .set("save", "")
            .set("auto-aof-rewrite-percentage", "0")
            .set("appendonly", form.appendonly())
            .set("appendfsync", "everysec")
    }

    /// A server on its own copy of `files`, which is both on disk and in the page cache.
    pub fn launch_on(&mut self, product: Product, files: Files) -> Launch {
        let written = self.written(files);
        let launch = self.launch(product, files.form);
        let name = files.form.file_name();
        launch.folder().copy_in(&written.join(name), name);
        nix::unistd::sync();
        launch
    }

    /// The folder that holds `files`, which must not be changed.
    pub fn written(&mut self, files: Files) -> Folder {
        if !self.written.contains_key(&files) {
            let folder = self.write(files);
            self.written.insert(files, folder);
        }
        self.written[&files].clone()
    }

    fn write(&self, files: Files) -> Folder {
        let data = self.data(files.shape);
        let mut server = self.launch(files.writer, files.form).start();
        let mut client = server.client();
        let base = data.keys / 10 * 9;
        data.write(&mut client, 0..base);
        if files.form == Form::Hybrid {
            client.rewrite_aof();
        }
        data.write(&mut client, base..data.keys);
        if files.form == Form::Rdb {
            client.run_ok("SAVE");
        }
        let exit = server.terminate();
        assert!(exit.status.success(), "{exit}");
        server.folder().clone()
    }
}
