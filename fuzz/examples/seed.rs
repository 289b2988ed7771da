//! Fills `corpus/` with a start for each target, most of it cut from `fixtures/`.

use std::error::Error;
use std::fs;
use std::path::Path;

use holdfast_durable::snapshot::Compression;
use holdfast_format::aof::{FileHeader, FileId, FrameHeader, Predecessor};
use holdfast_format::lzf::Compressor;
use holdfast_format::rdb::{self, Decoder, Directive, Encoding, Record};
use holdfast_format::resp::write_command;
use holdfast_format::words;

type Outcome = Result<(), Box<dyn Error>>;

const FUZZ: &str = env!("CARGO_MANIFEST_DIR");

fn add(target: &str, seed: &[u8]) -> Outcome {
    let folder = Path::new(FUZZ).join("corpus").join(target);
    fs::create_dir_all(&folder)?;
    Ok(fs::write(
        folder.join(format!("{:016x}", rdb::checksum(seed))),
        seed,
    )?)
}

/// Each record as a small file of its own, with a zero checksum so that mutations are read.
fn from_rdb(file: &[u8]) -> Outcome {
    let header = &file[..rdb::Version::HEADER_BYTES];
    for piece in file.chunks(1000) {
        add("salvage", &[header, piece].concat())?;
    }
    let mut decoder = Decoder::new(file)?;
    loop {
        let start = decoder.offset();
        let record = decoder.next_record()?;
        if let Record::Other(Directive::End { .. }) = record {
            return Ok(());
        }
        let small = [header, &file[start..decoder.offset()], b"\xff", &[0; 8]].concat();
        add("rdb", &small)?;
        if let Ok(store) = holdfast_fuzz::load(&small) {
            for compression in [Compression::Lz4, Compression::None] {
                let own = holdfast_fuzz::save(&store, compression);
                add("rdb", &own)?;
                add("salvage", &own)?;
            }
        }
        let Record::Key(key) = record else { continue };
        let (encoding, value) = (key.value.encoding(), key.value.as_bytes());
        add("dump", &[&[encoding.byte()], value].concat())?;
        let length = (value.len() as u32).to_le_bytes();
        add(
            "lzf",
            &[&length, Compressor::default().compress(value)].concat(),
        )?;

        // A packed value is stored as a string is, after the counts of a list.
        let string = match encoding {
            Encoding::ListNodes => &value[2..],
            Encoding::ListZiplists => &value[1..],
            _ => value,
        };
        let as_string = [header, b"\0\0", string].concat();
        if let Ok(Record::Key(key)) = Decoder::new(&as_string)?.next_record() {
            add("packed", key.value.string(&mut Default::default())?)?;
        }
    }
}

fn from_commands(text: &str) -> Outcome {
    let header = FileHeader {
        id: FileId::from_random(1),
        base: None,
        after: Predecessor::default(),
        created_ms: 0,
    };
    for line in text.lines().filter(|line| !line.is_empty()) {
        let mut command = Vec::new();
        write_command(&mut command, &words::split(line.as_bytes())?);
        add("request", &[line.as_bytes(), b"\r\n", &command].concat())?;
        add("reply", &command)?;
        let opening = b"#TS:1\r\n*2\r\n$6\r\nSELECT\r\n$1\r\n0\r\n*1\r\n$5\r\nMULTI\r\n";
        add(
            "aof",
            &[opening, &command[..], b"*1\r\n$4\r\nEXEC\r\n"].concat(),
        )?;
        let mut file = header.opening();
        let offset = file.len() as u64;
        FrameHeader::new(offset, &command, 0, offset, 0).write(header.id, &mut file);
        file.extend(command);
        add("aof", &file)?;
        add("aof", &file[offset as usize..])?;
    }
    Ok(())
}

fn main() -> Outcome {
    let fixtures = Path::new(FUZZ).join("../fixtures");
    for entry in fs::read_dir(&fixtures)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "rdb") {
            from_rdb(&fs::read(path)?)?;
        }
    }
    from_commands(&fs::read_to_string(fixtures.join("core.txt"))?)?;

    let defaults = holdfast::Config::default();
    for (name, known) in holdfast::Known::all() {
        let value = words::quote(&defaults.get(known).unwrap_or_default());
        add("config", format!("{name} {value}\n").as_bytes())?;
    }
    let digest = "9f".repeat(32);
    for rules in [
        "default on nopass ~* &* +@all",
        &format!("ann on >secret #{digest} <secret !{digest} resetpass sanitize-payload"),
        "bob off %R~in:* %W~out:[a-z]? %RW~both resetchannels &news.* -@all +@read -keys",
        "eve reset allkeys allchannels +config|get +select|0 (~a* +get) (%R~b +sort) clearselectors",
        "joe on (&c +publish) ( allcommands -@dangerous resetkeys ~d )",
    ] {
        add("config", format!("user {rules}\n").as_bytes())?;
    }
    add(
        "config",
        b"rename-command flushall \"\"\nrename-command get fetch\n",
    )?;
    let zipmap = b"\x02\x01a\x01\x00b\x01c\x02\x01de_\xff";
    add("packed", zipmap)?;
    let resp3 = "%2\r\n+a\r\n~2\r\n,1.5\r\n#t\r\n-b\r\n>4\r\n_\r\n:-1\r\n(9\r\n=5\r\ntxt:a\r\n";
    add("reply", resp3.as_bytes())?;
    let manifest = "file \"a b.2.base.rdb\" seq 2 type b hf-id ff hf-len 9\n# note\n\
                    file a.1.incr.aof seq 1 type h\nfile a.2.incr.aof seq 2 type i startoffset 0\n";
    add("manifest", manifest.as_bytes())
}
