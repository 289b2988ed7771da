//! The tools' other commands, beside the nearest way to do each job with a peer's own programs.
//!
//! A job is a line of Bash, run in a copy of the mix with the product's programs first on `PATH`.

use std::env;
use std::process::Command;
use std::time::Instant;

use holdfast_testkit::Product;

use super::{Measure, STOCK_WRITER, ms_since};
use crate::bench::{Bench, Files, Form};
use crate::data::Shape;
use crate::report::Figure;

struct Chore {
    name: &'static str,
    form: Form,
    /// Untimed, and with our programs.
    prepare: &'static str,
    ours: Way,
    stock: Way,
}

#[derive(Clone, Copy)]
struct Way {
    /// How many times a server must first load the files. The last one listens on `$PORT`.
    loads: usize,
    script: &'static str,
    proof: Proof,
}

#[derive(Clone, Copy)]
enum Proof {
    /// The output has this text, where `KEYS` stands for their number.
    Prints(&'static str),
    /// The server on `$TARGET`, which was empty, has the data.
    Filled,
    /// A server loads the data from the folder `$OUT`.
    Written,
    /// The same, and that start is part of the job.
    Served,
}

use Proof::{Filled, Prints, Served, Written};

const fn offline(script: &'static str, proof: Proof) -> Way {
    Way {
        loads: 0,
        script,
        proof,
    }
}

const fn loaded(script: &'static str, proof: Proof) -> Way {
    Way {
        loads: 1,
        script,
        proof,
    }
}

const fn chore(name: &'static str, form: Form, ours: Way, stock: Way) -> Chore {
    Chore {
        name,
        form,
        prepare: "",
        ours,
        stock,
    }
}

/// Stands in where a peer has no way at all.
const LOAD: Way = loaded("redis-cli -p $PORT DBSIZE", Prints("KEYS"));

const CHORES: &[Chore] = &[
    chore(
        "rdbtool-info",
        Form::Rdb,
        offline("rdbtool info dump.rdb", Prints("KEYS")),
        offline("redis-check-rdb dump.rdb", Prints("KEYS keys read")),
    ),
    chore(
        "rdbtool-keys",
        Form::Rdb,
        offline("rdbtool keys dump.rdb | wc -l", Prints("KEYS")),
        loaded("redis-cli -p $PORT keys '*' | wc -l", Prints("KEYS")),
    ),
    chore(
        "rdbtool-get",
        Form::Rdb,
        offline("rdbtool get dump.rdb ranking:0 | wc -l", Prints("20000")),
        loaded(
            "redis-cli -p $PORT ZRANGE ranking:0 0 -1 | wc -l",
            Prints("20000"),
        ),
    ),
    chore(
        "rdbtool-memory",
        Form::Rdb,
        offline("rdbtool memory dump.rdb", Prints("KEYS keys")),
        loaded(
            "redis-cli -p $PORT --memkeys --count 1000",
            Prints("KEYS keys"),
        ),
    ),
    Chore {
        name: "rdbtool-diff",
        form: Form::Rdb,
        prepare: "cp dump.rdb twin.rdb",
        ours: offline("rdbtool diff dump.rdb twin.rdb", Prints("KEYS")),
        stock: Way { loads: 2, ..LOAD },
    },
    chore(
        "rdbtool-convert",
        Form::Rdb,
        offline(r#"rdbtool convert dump.rdb -o "$OUT/dump.rdb""#, Written),
        loaded(r#"redis-cli -p $PORT SAVE && ln dump.rdb "$OUT""#, Written),
    ),
    chore(
        "rdbtool-salvage",
        Form::Rdb,
        offline(r#"rdbtool salvage dump.rdb -o "$OUT/dump.rdb""#, Written),
        LOAD,
    ),
    chore(
        "rdbtool-export-csv",
        Form::Rdb,
        offline(
            "rdbtool export dump.rdb --format csv | tail -n +2 | wc -l",
            Prints("KEYS"),
        ),
        LOAD,
    ),
    chore(
        "rdbtool-export-resp",
        Form::Rdb,
        offline(
            "rdbtool export dump.rdb --format resp | wc -c",
            Prints("KEYS keys"),
        ),
        LOAD,
    ),
    Chore {
        name: "rdbtool-import",
        form: Form::Rdb,
        prepare: "rdbtool export dump.rdb > json && rdbtool export dump.rdb --format resp > commands",
        ours: offline(r#"rdbtool import json -o "$OUT/dump.rdb""#, Written),
        stock: offline(
            "redis-cli -p $TARGET --pipe < commands && redis-cli -p $TARGET SAVE",
            Filled,
        ),
    },
    Chore {
        name: "rdbtool-replay",
        form: Form::Rdb,
        prepare: "rdbtool export dump.rdb --format resp > commands",
        ours: offline(
            "rdbtool replay dump.rdb --to redis://127.0.0.1:$TARGET",
            Filled,
        ),
        stock: offline("redis-cli -p $TARGET --pipe < commands", Filled),
    },
    chore(
        "aoftool-info",
        Form::Log,
        offline("aoftool info .", Prints("incr.aof")),
        offline(
            "redis-check-aof appendonlydir/*.manifest",
            Prints("manifest are valid"),
        ),
    ),
    chore(
        "aoftool-log",
        Form::Log,
        offline("aoftool log . --key ranking:0", Prints("ranking:0")),
        LOAD,
    ),
    chore(
        "aoftool-backup",
        Form::Hybrid,
        offline(r#"aoftool backup . -o "$OUT""#, Written),
        offline(
            r#"cp -r appendonlydir "$OUT" && sync -f "$OUT" && redis-check-aof "$OUT"/*/*.manifest"#,
            Written,
        ),
    ),
    chore(
        "aoftool-restore",
        Form::Log,
        offline(r#"aoftool restore . -o "$OUT""#, Served),
        offline(r#"cp -r appendonlydir "$OUT" && sync -f "$OUT""#, Served),
    ),
    chore(
        "aoftool-repair",
        Form::Log,
        offline(r#"aoftool repair . -o "$OUT""#, Served),
        offline(
            r#"cp -r appendonlydir "$OUT" && redis-check-aof --fix "$OUT"/*/*.manifest && sync -f "$OUT""#,
            Served,
        ),
    ),
    chore(
        "aoftool-replay",
        Form::Log,
        offline("aoftool replay . --to redis://127.0.0.1:$TARGET", Filled),
        offline(
            "cat appendonlydir/*.incr.aof | redis-cli -p $TARGET --pipe",
            Filled,
        ),
    ),
];

pub fn measures() -> impl Iterator<Item = Measure> {
    CHORES.iter().map(|chore| {
        Measure::new(
            format!("tools/{}", chore.name),
            [Figure::cost("ms", 1.0)],
            move |bench, product| [round(bench, product, chore)],
        )
    })
}

fn round(bench: &mut Bench, product: Product, chore: &Chore) -> f64 {
    let (shape, form) = (Shape::Mix, chore.form);
    // Valkey 9.1's checker rejects an AOF whose base Valkey wrote.
    let is_own = product == Product::Holdfast && form != Form::Rdb;
    let writer = if is_own { product } else { STOCK_WRITER };
    let way = if product == Product::Holdfast {
        chore.ours
    } else {
        chore.stock
    };
    let source = bench.launch_on(
        product,
        Files {
            shape,
            form,
            writer,
        },
    );
    let here = source.folder().path();
    run(bash(Product::Holdfast, chore.prepare).current_dir(here));
    let (out, target) = (
        bench.launch(product, form),
        bench.launch(product, Form::Rdb).start(),
    );
    let mut script = bash(product, way.script);
    script
        .current_dir(here)
        .env("TARGET", target.port().to_string());
    script.env(
        "OUT",
        std::path::absolute(out.folder().path()).expect("a working folder"),
    );

    let start = Instant::now();
    let mut server = None;
    for _ in 0..way.loads {
        drop(server.take());
        script.env("PORT", server.insert(source.start()).port().to_string());
    }
    let printed = run(&mut script);
    let served = matches!(way.proof, Served).then(|| out.start());
    let elapsed = ms_since(start);

    let data = bench.data(shape);
    match way.proof {
        Prints(text) => {
            let text = text.replace("KEYS", &data.keys.to_string());
            assert!(
                printed.contains(&text),
                "{}: no {text:?} in {printed}",
                way.script
            );
        }
        Filled => data.check(&mut target.client()),
        Written | Served => data.check(&mut served.unwrap_or_else(|| out.start()).client()),
    }
    elapsed
}

fn bash(product: Product, script: &str) -> Command {
    let mut programs = product.program(match product {
        Product::Holdfast => "rdbtool",
        _ => "redis-cli",
    });
    programs.pop();
    let usual = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths([programs].into_iter().chain(env::split_paths(&usual)));
    let mut command = Command::new("bash");
    command.args(["-o", "pipefail", "-c", script]);
    command.env("PATH", path.expect("a folder that PATH can hold"));
    command
}

/// Gives all that it printed.
fn run(command: &mut Command) -> String {
    let output = command.output().expect("running bash");
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(
        output.status.success(),
        "{command:?}: {}\n{printed}",
        output.status
    );
    printed
}
