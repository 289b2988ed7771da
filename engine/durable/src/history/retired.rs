//! Sorts the files that a live manifest lists as retired into the generations that they were.

use holdfast_format::manifest::{Listed, Manifest, Role};

/// Oldest first. There is more than one only if the files could not be moved between rewrites.
pub(crate) fn retired_generations(manifest: &Manifest) -> Vec<Manifest> {
    let revive = |file: &Listed| Listed {
        role: match file.name.ends_with(&format!(".{}.incr.aof", file.seq)) {
            true => Role::Incremental,
            false => Role::Base,
        },
        ..file.clone()
    };
    let mut files: Vec<_> = manifest.with_role(Role::Retired).map(revive).collect();
    // We list the oldest generation first, and each base before its incremental files. A stock
    // server lists the newest first, and each base after them.
    if files.first().is_some_and(|file| file.role != Role::Base) {
        files.reverse();
    }
    let generation = |files: &[Listed]| {
        let mut files = files.to_vec();
        files.sort_by_key(|file| (file.role != Role::Base, file.seq));
        Manifest { files }
    };
    (files.chunk_by(|_, next| next.role != Role::Base))
        .map(generation)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_order_and_a_stock_servers_give_the_same_generations() {
        let sorted = |names: [&str; 5]| {
            let line = |name: &str| format!("file a.{name} seq {} type h\n", &name[..1]);
            let text = names.map(line).concat() + "file a.9.incr.aof seq 9 type i\n";
            let found = retired_generations(&Manifest::parse(text.as_bytes()).unwrap());
            let names =
                |one: &Manifest| Vec::from_iter(one.live().map(|file| &*file.name)).join(" ");
            Vec::from_iter(found.iter().map(names))
        };
        let [b1, i1, i2, b2, i3] = [
            "1.base.rdb",
            "1.incr.aof",
            "2.incr.aof",
            "2.base.aof",
            "3.incr.aof",
        ];
        let expected = [
            "a.1.base.rdb a.1.incr.aof a.2.incr.aof",
            "a.2.base.aof a.3.incr.aof",
        ];
        assert_eq!(sorted([b1, i1, i2, b2, i3]), expected);
        assert_eq!(sorted([i3, b2, i1, i2, b1]), expected);
    }
}
