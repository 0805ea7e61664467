//! The HTTP port.

use super::owner;
use crate::nodes::Member;
use crate::queries::with;
use crate::support::finish;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

fn send(address: &str, token: &str) -> String {
    let mut socket = TcpStream::connect(address).unwrap();
    // In one write, since a TLS port hangs up at the first bytes.
    let request = format!("GET /v1/status HTTP/1.0\r\nAuthorization: Bearer {token}\r\n\r\n");
    socket.write_all(request.as_bytes()).unwrap();
    let mut answer = Vec::new();
    // A TLS port may reset the connection.
    drop(socket.read_to_end(&mut answer));
    String::from_utf8_lossy(&answer).into_owned()
}

pub fn status_code(node: &Member, token: &str) -> String {
    let url = std::fs::read_to_string(node.folder().join("http.url")).unwrap();
    send(&url.trim()["http://".len()..], token).split(' ').nth(1).unwrap().to_owned()
}

#[test]
fn every_request_needs_the_token() {
    let a = owner(&[]);
    ["wrong", ""].iter().for_each(|token| assert_eq!(status_code(&a, token), "401"));
    assert_eq!(status_code(&a, a.run(&["token"]).success().trim()), "200");
}

#[test]
#[ignore = "needs curl"]
fn a_port_that_is_not_on_loopback_speaks_only_tls() {
    let a = Member::outsider("a");
    a.run(&["init", "--name", "a"]).success();
    let flags = [&["node", "--http", "0.0.0.0:0"][..], &with(&[])].concat();
    a.run(&[&flags[..], &["--set", "http.key=none.pem"]].concat()).fails("set both");
    let mut node = a.spawn(&flags);
    let ready = node.line();
    assert!(ready.starts_with("ready https://"), "{ready}");
    let address = format!("127.0.0.1:{}", ready.rsplit(':').next().unwrap());
    let token = a.run(&["token"]).success();
    assert!(!send(&address, token.trim()).contains("HTTP/"));

    let get = |token: &str| {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--show-error", "--noproxy", "*", "--oauth2-bearer", token]);
        curl.arg("--cacert").arg(a.folder().join("http.crt"));
        finish(curl.arg(format!("https://{address}/v1/status"))).success()
    };
    assert!(get(token.trim()).contains(r#""entity":"a""#));
    assert!(get("wrong").contains("token"));
    assert_eq!(a.status()["entity"], "a");
}
