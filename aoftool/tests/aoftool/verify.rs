use super::*;

#[test]
fn every_way_of_naming_a_log_finds_it() {
    let folder = write_log(
        &launch()
            .set("appenddirname", "log")
            .set("appendfilename", "a.b"),
    );
    for path in [".", "log", "log/", "log/a.b.manifest"] {
        let (status, found) = report(&folder, &format!("verify {path} --deep"));
        assert_eq!((status, &found["status"]), (0, &"sound".into()), "{path}");
        assert_eq!((&found["rdb_keys"], &found["keys"]), (&1.into(), &7.into()));
    }
    for part in ["base.rdb", "incr.aof"] {
        let (status, text) = aoftool(
            &folder,
            &format!("verify {}", file_ending(&folder, part).display()),
        );
        assert!(
            status == 0 && text.contains("one file of a multi-part AOF"),
            "{text}"
        );
    }
    fs::remove_file(folder.join("log/a.b.manifest")).unwrap();
    for path in [".", "log", "log/a.b.manifest"] {
        let (status, text) = aoftool(&folder, &format!("verify {path}"));
        assert!(
            status == 1 && text.contains("the manifest is missing"),
            "{text}"
        );
    }
}

#[test]
fn the_verdict_is_the_servers() {
    let sound = write_log(&launch());
    type Change = fn(&mut Vec<u8>);
    let cases: [(&str, Change); 5] = [
        ("torn", |log| log.extend([0; 4096])),
        ("torn", |log| log.extend(b"#HF 12")),
        ("damaged", |log| log.truncate(position(log, "value-5"))),
        ("damaged", |log| log[300] ^= 1),
        ("damaged", Vec::clear),
    ];
    for (expected, change) in cases {
        let folder = sound.copy_of("appendonlydir");
        edit(&folder, "incr.aof", change);
        let before = folder.files();
        let (status, found) = report(&folder, "verify .");
        assert!(
            found["status"] == expected && folder.files() == before,
            "{found}"
        );
        match launch().in_folder(&folder).try_start() {
            Ok(server) => assert_eq!((status, &*keys(&server)), (0, ALL_KEYS)),
            Err(exit) => {
                let said = format!(
                    "offset {}: {}",
                    found["offset"],
                    found["cause"].as_str().unwrap()
                );
                assert!(status == 1 && exit.output.contains(&said), "{exit}");
            }
        }
    }
}

#[test]
fn only_a_replay_finds_a_command_that_fails() {
    let folder = stock_log("SELECT 40; SET a x; INCR a");
    assert_eq!(aoftool(&folder, "verify appendonly.aof").0, 0);
    let (status, found) = report(&folder, "verify appendonly.aof --deep");
    assert_eq!((status, &found["offset"]), (1, &51.into()));
    assert_eq!(aoftool(&stock_log("SET a"), "verify .").0, 1);
}

#[test]
fn what_is_not_one_aof_gets_no_verdict() {
    let folder = Folder::new();
    let fails_with = |path: &str, message: &str| {
        let (status, text) = aoftool(&folder, &format!("verify {path}"));
        assert!(status == 2 && text.contains(message), "{text}");
    };
    fails_with(".", "no AOF here");
    fails_with("absent", "No such file");
    folder.copy_in(&fixture("redis72-core.rdb"), "dump.rdb");
    fails_with("dump.rdb", "`rdbtool verify dump.rdb`");
    fails_with(".", "`rdbtool verify ./dump.rdb`");
    for name in ["one.aof", "two.aof"] {
        fs::write(folder.join(name), "").unwrap();
    }
    fails_with(".", "more than one AOF");
}
