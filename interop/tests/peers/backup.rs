//! `aoftool backup` beside stock servers that are writing and rewriting.

use std::process::Command;
use std::thread;
use std::time::Instant;

use holdfast_testkit::{Folder, Product, Writers};

use crate::{STOCK_SERVERS, output_of};

#[test]
fn a_stock_server_loads_a_backup_with_every_write_that_it_had_acknowledged() {
    for product in [Product::Redis62].into_iter().chain(STOCK_SERVERS) {
        let launch = || product.launch().set("appendonly", "yes").set("save", "");
        let mut server = launch().set("appendfsync", "always").start();
        let (writers, vault, mut copies) = (Writers::start(&server), Folder::new(), Vec::new());
        writers.wait_for_more(5);
        thread::scope(|scope| {
            let rewriter = scope.spawn(|| (0..4).for_each(|_| server.client().rewrite_aof()));
            while !rewriter.is_finished() || copies.len() < 3 {
                let began = Instant::now();
                let mut aoftool = Command::new(Product::Holdfast.program("aoftool"));
                aoftool.arg("backup").arg(server.dir());
                output_of(aoftool.arg("-o").arg(vault.join("copy")));
                copies.push((began, vault.copy_of("copy")));
            }
        });
        server.kill();
        let acknowledged = writers.join();
        for (began, copy) in copies.iter().rev().step_by(copies.len() / 3) {
            // Redis 6.2 knows only single files, and a backup always has a manifest.
            let reader = match product {
                Product::Redis62 => Product::Holdfast.launch(),
                _ => launch(),
            };
            let restored = reader.in_folder(copy).set("dir", "copy").start();
            acknowledged.assert_kept_until(*began, &restored, &product.to_string());
        }
    }
}
