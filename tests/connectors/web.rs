//! WebSockets, server-sent events and webhooks, against small servers in this process.

use super::servers::{Certificates, Listener, free_port};
use super::{firsts, message, messages};
use crate::nodes::eventually;
use crate::queries::{numbers, owner};
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use tokio_tungstenite::tungstenite;

type Heard<T> = Arc<Mutex<Vec<T>>>;

/// The headers of an HTTP request, by their names in lower case, and its body as `body`.
fn request(socket: &TcpStream) -> Option<HashMap<String, String>> {
    let mut reader = BufReader::new(socket);
    let lines = reader.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty());
    let pair = |line: String| {
        line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
    };
    let mut all = HashMap::from_iter(lines.filter_map(pair));
    let mut body = vec![0; all.get("content-length").map_or(0, |it| it.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    all.insert("body".to_owned(), String::from_utf8(body).unwrap());
    (all.len() > 1).then_some(all)
}

fn answer(mut socket: &TcpStream, status: &str) -> Option<()> {
    write!(socket, "HTTP/1.1 {status}\r\ncontent-length: 0\r\n\r\n").ok()
}

/// Sends these numbers to each client that subscribes.
fn ticker(port: u16, range: Range<u64>) -> Listener {
    Listener::new(port, move |socket| {
        let mut socket = tungstenite::accept(socket).ok()?;
        assert_eq!(socket.read().ok()?.to_text().unwrap(), "ticks");
        range.clone().try_for_each(|n| socket.send(message(n).into()).ok())?;
        socket.send("welcome".into()).ok()?;
        socket.read().ok().map(drop)
    })
}

#[test]
fn a_websocket_source_subscribes_again_after_a_restart_of_either_side() {
    let (port, files, mut a) = (free_port(), Certificates::new(), owner(&[]));
    let (server, (_shield, secure)) = (ticker(port, 0..500), files.shield(port));
    a.read_from(&format!(
        "connector=websocket url=wss://127.0.0.1:{secure}/feed subscribe=ticks tls.ca={}",
        files.path("ca")
    ));
    a.await_results("q", 500);
    drop(server);
    a.await_source_error("the WebSocket server at");
    let server = ticker(port, 500..1000);
    a.await_results("q", 1000);
    a.kill();
    drop(server);
    let _server = ticker(port, 1000..1500);
    a.crash_and_restart();
    a.assert_read(0..1500);
    a.await_part(|| a.source("feed"), |it| it["bad_messages"] == 1 && it["state"] == "running");
}

#[test]
fn a_websocket_sink_delivers_every_result_through_a_restart_of_either_side() {
    let (port, heard, mut a) = (free_port(), Heard::default(), owner(&[]));
    let listen = || {
        let heard = heard.clone();
        Listener::new(port, move |socket| {
            let mut socket = tungstenite::accept(socket).ok()?;
            loop {
                let message = socket.read().ok()?;
                heard.lock().unwrap().extend(message.is_text().then(|| message.to_string()));
            }
        })
    };
    let server = listen();
    a.write_to(&format!("connector=websocket url=ws://127.0.0.1:{port}"));
    a.publish("t", &numbers(0..3000), &[]).success();
    a.crash_and_restart();
    a.await_written(3000);
    drop(server);
    a.publish("t", &numbers(3000..3100), &[]).success();
    a.await_sink_error("refused");
    let _server = listen();
    a.await_written(3100);
    assert!(firsts(heard.lock().unwrap().clone()) == messages(0..3100));
}

/// Has the events below `end`, each with its number as its id, for the token `right`.
fn events(port: u16, end: u64) -> Listener {
    Listener::new(port, move |mut socket| {
        let asked = request(&socket)?;
        if asked["authorization"] != "Bearer right" {
            return answer(&socket, "401 Unauthorized");
        }
        write!(socket, "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n: hello\n\nevent: ping\ndata: x\n\n").ok()?;
        let next = asked.get("last-event-id").map_or(0, |id| id.parse::<u64>().unwrap() + 1);
        (next..end).try_for_each(|n| {
            write!(socket, "id: {n}\r\nevent: tick\r\ndata: {{\"n\":\r\ndata: {n}}}\r\n\r\n").ok()
        })?;
        socket.read(&mut [0]).ok().map(drop)
    })
}

#[test]
fn events_resume_from_the_last_id_after_a_restart_of_either_side() {
    let (port, files, mut a) = (free_port(), Certificates::new(), owner(&[]));
    let (server, (_shield, secure)) = (events(port, 5000), files.shield(port));
    a.set_secret("p", "mistaken");
    a.read_from(&format!(
        "connector=sse url=https://127.0.0.1:{secure}/ events=tick token=${{secret:p}} tls.ca={}",
        files.path("ca")
    ));
    a.await_source_error("401 Unauthorized");
    a.set_secret("p", "right");
    a.await_results("q", 1);
    a.crash_and_restart();
    a.await_results("q", 5000);
    drop(server);
    a.await_source_error("cannot reach");
    let _server = events(port, 6000);
    a.assert_read(0..6000);
    assert_eq!(a.source("feed")["bad_messages"], 0);
}

#[test]
fn a_webhook_that_is_sent_again_has_the_same_key() {
    let (port, heard, files, mut a) =
        (free_port(), Heard::default(), Certificates::new(), owner(&[]));
    let listen = || {
        let heard = heard.clone();
        Listener::new(port, move |socket| {
            loop {
                let (asked, mut heard) = (request(&socket)?, heard.lock().unwrap());
                assert_eq!(
                    [&asked["x-team"], &asked["content-type"]],
                    ["blue", "application/json"]
                );
                heard.push(format!(
                    "{} {}",
                    asked["idempotency-key"].rsplit('-').next()?,
                    asked["body"]
                ));
                answer(&socket, if heard.len() == 5 { "503 Busy" } else { "200 OK" })?;
            }
        })
    };
    let (server, (_shield, secure)) = (listen(), files.shield(port));
    a.write_to(&format!(
        "connector=webhook url=https://127.0.0.1:{secure}/in headers.X-Team=blue tls.ca={}",
        files.path("ca")
    ));
    a.publish("t", &numbers(1..41), &[]).success();
    eventually("some have come", || heard.lock().unwrap().len() > 10);
    a.crash_and_restart();
    a.await_written(40);
    drop(server);
    a.publish("t", &numbers(41..51), &[]).success();
    a.await_sink_error("cannot reach");
    let _server = listen();
    a.await_written(50);
    let heard = heard.lock().unwrap().clone();
    assert_eq!(heard[4], heard[5]);
    assert_eq!(firsts(heard), Vec::from_iter((1..51).map(|n| format!("{n} {}", message(n)))));
}

#[test]
fn a_webhook_is_received_once_under_its_key_and_only_with_the_tables_token() {
    let mut a = owner(&[]);
    a.set_secret("hook", "right");
    a.read_from("connector=webhook webhook.token=${secret:hook}");
    let post = |a: &crate::nodes::Member, token: &str, key: &str, body: &str| {
        a.request(
            "POST /v1/hooks/feed",
            &[("Authorization", &format!("Bearer {token}")), ("Idempotency-Key", key)],
            body,
        )
    };
    assert!(post(&a.employ("a2", crate::nodes::TCP), "right", "x", "").1.contains("first node"));
    let url = std::fs::read_to_string(a.folder().join("http.url")).unwrap();
    let mut unfinished = TcpStream::connect(&url.trim()["http://".len()..]).unwrap();
    unfinished.set_read_timeout(Some(crate::support::PATIENCE)).unwrap();
    write!(unfinished, "POST /v1/hooks/feed HTTP/1.1\r\nhost: x\r\ncontent-length: 1000\r\n\r\n")
        .unwrap();
    assert!(request(&unfinished).unwrap()["body"].contains("takes webhooks with this token"));
    assert_eq!(post(&a, "mistaken", "x", &message(9)).0, 403);
    assert_eq!(a.request("GET /v1/status", &[("Authorization", "Bearer right")], "").0, 401);
    let (status, why) = post(&a, "right", "y", "{\"n\":\"nine\"}");
    assert!(status == 400 && why.contains("nine"), "{why}");
    assert!(a.run(&["status"]).success().contains("nine"));
    for _ in 0..2 {
        assert_eq!(post(&a, "right", "first", "[{\"n\":0},{\"n\":1}]").0, 200);
        a.crash_and_restart();
    }
    assert_eq!(post(&a, "right", "second", &message(2)).0, 200);
    assert_eq!(a.source("feed")["rows"], 1);
    a.assert_read(0..3);
}
