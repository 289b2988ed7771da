//! `replay` against servers that misbehave. Those that behave are in the interop tests.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use holdfast_format::resp::parse_command;

use crate::{rdbtool, run, sound_file};

const UNKNOWN: &str = "-ERR unknown command\r\n";

/// Replays a fixture to a server that answers as `answer` says, and closes on `None`.
fn replay_to(
    user: &str,
    answer: impl FnMut(&[&[u8]]) -> Option<String> + Send + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("redis://{user}{}", listener.local_addr().unwrap());
    thread::spawn(move || serve(listener.accept().unwrap().0, answer));
    let arguments = ["replay", "redis72-core.rdb", "--to", &url, "--timeout", "1"];
    let (status, out, error) = run(rdbtool(&arguments).env_remove("REDISCLI_AUTH"));
    assert_eq!((status, &*out), (2, ""), "{error}");
    error
}

fn serve(mut client: TcpStream, mut answer: impl FnMut(&[&[u8]]) -> Option<String>) -> Option<()> {
    let (mut input, mut piece) = (Vec::new(), [0; 4096]);
    loop {
        let mut words = Vec::new();
        if let Some(used) = parse_command(&input, &mut words).unwrap() {
            client.write_all(answer(&words)?.as_bytes()).ok()?;
            input.drain(..used);
        } else {
            let count = client.read(&mut piece).ok().filter(|&count| count > 0)?;
            input.extend(&piece[..count]);
        }
    }
}

/// An empty server with only the oldest commands, which answers `RPUSH` with `to_rpush`.
fn old_server(to_rpush: Option<&'static str>) -> impl FnMut(&[&[u8]]) -> Option<String> {
    move |words| {
        let reply = match words[0] {
            b"RPUSH" => to_rpush?,
            b"DBSIZE" | b"EXISTS" | b"DEL" => ":0\r\n",
            b"SELECT" | b"HMSET" => "+OK\r\n",
            b"SETNX" | b"SADD" | b"ZADD" | b"PEXPIREAT" => ":1\r\n",
            _ => UNKNOWN,
        };
        Some(reply.into())
    }
}

#[test]
fn a_refusal_names_the_key_and_what_was_sent_as_text() {
    let error = replay_to("", old_server(Some("-OOM \x1b[2J\r\n")));
    assert!(error.contains("RPUSH of key \""), "{error}");
    assert!(
        error.contains("in database 0 failed: OOM \\x1b[2J"),
        "{error}"
    );
    assert!(error.contains(" refused, 0 unanswered"), "{error}");
}

#[test]
fn a_server_that_closes_half_way_is_reported() {
    let error = replay_to("", old_server(None));
    assert!(
        error.contains("the server closed the connection, at "),
        "{error}"
    );
    assert!(error.contains("The server has part of the file"), "{error}");
}

#[test]
fn a_server_that_falls_silent_or_is_not_one_is_given_up() {
    let mut is_silent = false;
    let mut answer = old_server(Some(""));
    let error = replay_to("", move |words| {
        is_silent |= words[0] == b"RPUSH";
        answer(words).map(|reply| if is_silent { String::new() } else { reply })
    });
    assert!(
        error.contains("did not answer in time, at RPUSH"),
        "{error}"
    );
    let error = replay_to("", |_| Some("HTTP/1.1 400 Bad Request\r\n".into()));
    assert!(error.contains("not RESP"), "{error}");
}

#[test]
fn a_key_that_appears_after_the_check_is_a_failure() {
    let mut answer = old_server(Some(":1\r\n"));
    let error = replay_to("", move |words| match words[0] {
        b"SETNX" => Some(":0\r\n".into()),
        _ => answer(words),
    });
    assert!(error.contains("another client has made"), "{error}");
}

#[test]
fn a_password_that_the_server_repeats_is_not_shown() {
    let error = replay_to(":secret@", |words| {
        Some(format!("-ERR {}\r\n", words[1].escape_ascii()))
    });
    assert!(
        error.contains("AUTH was refused") && !error.contains("secret"),
        "{error}"
    );
}

#[test]
fn a_damaged_file_is_refused_without_connecting() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let place = listener.local_addr().unwrap();
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let mut bytes = sound_file();
    *bytes.last_mut().unwrap() ^= 1;
    file.write_all(&bytes).unwrap();
    let replay = |url: String| run(rdbtool(&["replay", "--to", &url]).arg(file.path()));

    let (status, out, _) = replay(format!("redis://{place}"));
    assert!(status == 1 && out.contains("checksum"), "{out}");
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}
