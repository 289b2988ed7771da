use std::os::unix::fs::PermissionsExt;

use holdfast_testkit::wait_until;
use holdfast_toolkit::json;

use super::*;

/// Repairs the log in `folder`, which must not change, and gives the keys that are then served.
fn repaired(folder: &Folder, options: &str) -> (String, Value) {
    let (before, target) = (folder.files(), Folder::new());
    let (status, found) = report(
        folder,
        &format!("repair . -o {}/new{options}", target.path().display()),
    );
    let has_lost = found["lost"] != json!([]);
    assert_eq!(status, i32::from(has_lost), "{found}");
    assert!(folder.files() == before);
    for path in files_under(target.path()).keys() {
        assert_eq!(
            fs::metadata(path).unwrap().permissions().mode() & 0o777,
            0o600
        );
    }
    (
        keys(&launch().set("dir", target.join("new")).start()),
        found,
    )
}

/// The keys without and with `--skip-damaged`.
fn both_ways(folder: &Folder) -> [String; 2] {
    ["", " --skip-damaged"].map(|options| repaired(folder, options).0)
}

/// With history, a lost base costs nothing.
fn without_history() -> Launch {
    launch().set("aof-history", "no")
}

fn without(key: &str) -> String {
    ALL_KEYS.replace(&format!("{key} "), "")
}

#[test]
fn a_damaged_frame_costs_what_follows_or_only_itself() {
    let folder = write_log(&launch());
    replace(&folder, "incr.aof", "value-3", "valuE-3");
    let (kept, found) = repaired(&folder, "");
    assert_eq!(kept, "0:in-base 0:k0 0:k1 0:k2");
    assert_eq!(found["lost"][0]["keys"], json!(["k3", "k4", "k5"]));
    // The frame that is lost is the one that selects database 2.
    let (kept, found) = repaired(&folder, " --skip-damaged");
    assert_eq!(
        (kept, &found["lost"][0]["keys"]),
        (without("2:k3"), &json!(["k3"]))
    );

    let before = folder.files();
    let (status, plan) = aoftool(&folder, "repair .");
    assert!(
        status == 1
            && plan.contains(r#"keys: "k3", "k4", "k5""#)
            && plan.contains("--skip-damaged"),
        "{plan}"
    );
    assert!(folder.files() == before);
}

#[test]
fn frames_that_have_moved_or_lost_their_file_header_are_still_found() {
    let sound = write_log(&launch());
    for (from, to, before_damage, after) in [
        ("value-1", "v", "0:in-base 0:k0", without("0:k1")),
        (
            "value-1",
            "a much longer value",
            "0:in-base 0:k0",
            without("0:k1"),
        ),
        (
            "#HOLDFAST",
            "\0\0\0\0\0\0\0\0\0",
            "0:in-base",
            ALL_KEYS.into(),
        ),
        ("#HOLDFAST", "#HOLDFASU", "0:in-base", ALL_KEYS.into()),
        ("#HOLDFAST 1", "#HOLDFAST 3", "0:in-base", ALL_KEYS.into()),
    ] {
        let folder = sound.copy_of("appendonlydir");
        replace(&folder, "incr.aof", from, to);
        assert_eq!(both_ways(&folder), [before_damage, &after], "{to:?}");
    }
}

#[test]
fn a_lost_or_damaged_manifest_costs_nothing() {
    let sound = write_log(&launch());
    for (from, to) in [
        ("type i", "type"),
        ("incr.aof", "incr.aog"),
        ("base.rdb", "base.rdc"),
        ("hf-len ", "hf-len 9"),
    ] {
        let folder = sound.copy_of("appendonlydir");
        replace(&folder, "manifest", from, to);
        assert_eq!(
            (aoftool(&folder, "verify .").0, &*repaired(&folder, "").0),
            (1, ALL_KEYS),
            "{to}"
        );
    }
    // The files of an earlier generation must not be replayed.
    let old = files_under(&sound.join("appendonlydir"));
    let mut server = launch().in_folder(&sound).start();
    server.client().run_ok("DEL k0");
    server.client().rewrite_aof();
    server.terminate();
    for (path, bytes) in old.iter().filter(|(path, _)| !path.exists()) {
        fs::write(path, bytes).unwrap();
    }
    assert_eq!(repaired(&sound, "").0, without("0:k0"));
    fs::remove_file(sound.join(MANIFEST)).unwrap();
    let (kept, found) = repaired(&sound, "");
    assert_eq!((kept, &found["lost"]), (without("0:k0"), &json!([])));
    assert_eq!(found["warnings"].as_array().unwrap().len(), 2);
}

#[test]
fn a_missing_or_foreign_file_is_reported() {
    let sound = write_log(&without_history());
    let folder = sound.copy_of("appendonlydir");
    fs::remove_file(file_ending(&folder, "base.rdb")).unwrap();
    assert_eq!(both_ways(&folder), ["", &without("0:in-base")]);

    let folder = sound.copy_of("appendonlydir");
    fs::copy(
        file_ending(&write_log(&launch()), "incr.aof"),
        file_ending(&folder, "incr.aof"),
    )
    .unwrap();
    assert_eq!(both_ways(&folder), ["0:in-base"; 2]);

    fs::remove_file(file_ending(&folder, "incr.aof")).unwrap();
    fs::remove_file(folder.join(MANIFEST)).unwrap();
    let (kept, found) = repaired(&folder, "");
    assert!(
        kept == "0:in-base"
            && found["lost"][0]["cause"]
                .as_str()
                .unwrap()
                .contains("missing")
    );
}

#[test]
fn a_damaged_base_is_salvaged() {
    let folder = write_log(&without_history());
    replace(&folder, "base.rdb", "\0\x07in-base", "\x63\x07in-base");
    assert_eq!(both_ways(&folder), ["", &without("0:in-base")]);
    assert!(
        aoftool(&folder, "repair . --skip-damaged")
            .1
            .contains(r#"keys: "in-base""#)
    );
}

#[test]
fn field_expiry_after_a_damaged_base_is_kept() {
    let mut server = without_history().start();
    let mut client = server.client();
    for command in [
        "SET hit 1",
        "HSET h f v",
        "HEXPIREAT h 4200000000 FIELDS 1 f",
    ] {
        client.run_ok(command);
    }
    client.rewrite_aof();
    server.terminate();
    let folder = server.folder();
    replace(folder, "base.rdb", "\0\x03hit", "\x63\x03hit");
    assert_eq!(aoftool(folder, "repair . --skip-damaged -o new").0, 1);
    let repaired = launch().set("dir", folder.join("new")).start();
    let expiry = repaired.client().run("HEXPIRETIME h FIELDS 1 f");
    assert_eq!(expiry.items()[0].int(), 4_200_000_000);
}

#[test]
fn a_frame_of_a_command_base_knows_its_database() {
    let launch = without_history().set("aof-use-rdb-preamble", "no");
    let mut server = launch.start();
    let mut client = server.client();
    client.run_ok("SELECT 1");
    for key in ["a", "b", "c"] {
        client.run_ok(&format!("SETRANGE {key} 1100000 x"));
    }
    client.rewrite_aof();
    server.terminate();
    edit(launch.folder(), "base.aof", |base| base[5000] ^= 1);
    let kept = repaired(launch.folder(), " --skip-damaged").0;
    assert!(
        kept.matches("1:").count() == 2 && !kept.contains("0:"),
        "{kept}"
    );
}

#[test]
fn no_half_of_a_stock_transaction_is_kept() {
    let log = "SET a 1; MULTI; SET b 1; SET hit 1; SELECT 1; SET c 1; EXEC; SET d 1";
    let folder = stock_log(log);
    replace(&folder, ".aof", "$3\r\nhit", "$9000\r\nhit");
    assert_eq!(both_ways(&folder), ["0:a", "0:a 1:d"]);

    let folder = stock_log(&log.replace("SET hit 1", "LPUSH a x"));
    assert_eq!(both_ways(&folder), ["0:a", "0:a 0:b 1:c 1:d"]);
}

#[test]
fn an_output_replaces_nothing_unasked_and_never_its_input() {
    let folder = write_log(&launch());
    let fails_with = |options: &str, message: &str| {
        let before = folder.files();
        let (status, text) = aoftool(&folder, &format!("repair appendonlydir -o {options}"));
        assert!(
            status == 2 && text.contains(message) && folder.files() == before,
            "{text}"
        );
    };
    fails_with(". --force", "the input");
    fails_with("appendonlydir/../appendonlydir --force", "the input");
    fails_with("appendonlydir/appendonly.aof.saves --force", "own folder");
    fs::write(folder.join("file"), "precious").unwrap();
    fails_with("file --force", "Not a directory");
    fails_with("-", "cannot be the name");
    fails_with("no/such/folder", "No such file");
    fs::create_dir(folder.join("new")).unwrap();
    assert_eq!(aoftool(&folder, "repair appendonlydir -o new").0, 0);
    fails_with("new", "--force");

    let mut server = launch().set("dir", folder.join("new")).start();
    server.client().run_ok("SET later 1");
    let (status, text) = aoftool(&folder, "repair appendonlydir -o new --force");
    assert!(status == 2 && text.contains("a server is using"), "{text}");
    server.terminate();
    let (_, found) = report(&folder, "repair appendonlydir -o new --force");
    let served = |dir: &Path| keys(&launch().set("dir", dir).start());
    assert_eq!(served(&folder.join("new")), ALL_KEYS);
    assert!(served(Path::new(found["moved_aside"].as_str().unwrap())).contains("later"));
}

/// A stopped server's folder with a packed generation, a live base, and a write after it. Gives
/// the keys too.
fn with_packed_history() -> (Folder, String) {
    let mut server = launch().start();
    let mut client = server.client();
    client.run_ok("SET gone 1");
    client.rewrite_aof();
    client.run_ok("DEL gone");
    client.call(&["SET", "in-base", &"x".repeat(100_000)]);
    client.rewrite_aof();
    client.run_ok("SET after 1");
    let packed = server.folder().join(format!("{GENERATION}/{PACKED}"));
    wait_until("the packing", || {
        packed.exists() && !packed.with_extension("").exists()
    });
    let keys = keys(&server);
    server.terminate();
    (server.folder().clone(), keys)
}

const GENERATION: &str = "appendonlydir/history/appendonly.aof.2";
const PACKED: &str = "appendonly.aof.2.incr.aof.lz4";

#[test]
fn history_stands_in_for_a_lost_base_unless_it_is_damaged_too() {
    let (sound, all) = with_packed_history();
    assert_eq!(repaired(&sound, "").1["stand_in"], Value::Null);
    let harms: [fn(&Path); 4] = [
        |base| fs::remove_file(base).unwrap(),
        |base| fs::write(base, "").unwrap(),
        |base| fs::write(base, &fs::read(base).unwrap()[..200]).unwrap(),
        |base| {
            let other = fixture("redis72-core.rdb");
            fs::write(base, fs::read(other).unwrap()).unwrap();
        },
    ];
    for (index, harm) in harms.into_iter().enumerate() {
        let folder = sound.copy_of("appendonlydir");
        harm(&folder.join("appendonlydir/appendonly.aof.3.base.rdb"));
        assert_eq!(report(&folder, "repair .").1["status"], "damaged");
        let (kept, found) = repaired(&folder, "");
        assert_eq!(
            (&kept, &found["status"]),
            (&all, &"repaired".into()),
            "{index}"
        );

        fs::write(folder.join(GENERATION).join(PACKED), "not LZ4").unwrap();
        let (status, found) = report(&folder, "repair . -o new");
        assert_eq!((status, &found["stand_in"]), (1, &Value::Null), "{index}");
    }
}

#[test]
fn a_packed_generation_can_be_named_on_its_own() {
    let (folder, _) = with_packed_history();
    for command in ["verify --deep", "repair"] {
        let (status, found) = report(&folder, &format!("{command} {GENERATION}"));
        assert_eq!((status, &found["keys"]), (0, &1.into()), "{found}");
    }
    let (status, text) = aoftool(&folder, &format!("verify {GENERATION}/{PACKED}"));
    assert!(status == 0 && text.contains("one file of"), "{text}");

    fs::write(folder.join(GENERATION).join(PACKED), "not LZ4").unwrap();
    let (status, found) = report(&folder, &format!("repair {GENERATION} -o new"));
    assert_eq!(
        (status, &found["status"]),
        (1, &"salvaged".into()),
        "{found}"
    );
    assert_eq!(
        keys(&launch().set("dir", folder.join("new")).start()),
        "0:gone"
    );
}
