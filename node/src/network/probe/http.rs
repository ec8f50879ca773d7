//! Just enough HTTP/1.1 to send one request and read its answer.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

const LONGEST_HEAD: usize = 16 << 10;
const LONGEST_ANSWER: u64 = 256 << 10;

#[derive(Debug)]
pub(super) struct Answer {
    pub(super) status: u16,
    pub(super) location: Option<String>,
}

/// Sends `request`, which is a method and a target. `None` if the peer closes, or is not HTTP.
pub(super) async fn ask(
    stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    request: &str,
    host: &str,
) -> Option<Answer> {
    let head =
        format!("{request} HTTP/1.1\r\nHost: {host}\r\nUser-Agent: firstfault-probe\r\n\r\n");
    parse(&send(stream, &head).await.ok()?)
}

/// The status and the body. With HTTP/1.0 that comes whole, and ends with the connection.
pub(super) async fn get(
    stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    path: &str,
    host: &str,
) -> Option<(u16, Vec<u8>)> {
    let head =
        format!("GET {path} HTTP/1.0\r\nHost: {host}\r\nUser-Agent: firstfault-probe\r\n\r\n");
    let mut answer = send(stream, &head).await.ok()?;
    // A server may close without ending TLS, and what it sent is still good.
    _ = stream.take(LONGEST_ANSWER).read_to_end(&mut answer).await;
    let end_of_head = answer.windows(4).position(|end| end == b"\r\n\r\n")?;
    Some((parse(&answer)?.status, answer.split_off(end_of_head + 4)))
}

async fn send(
    stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    head: &str,
) -> io::Result<Vec<u8>> {
    stream.write_all(head.as_bytes()).await?;
    stream.flush().await?;
    let mut answer = Vec::with_capacity(LONGEST_HEAD);
    while answer.len() < LONGEST_HEAD && !answer.windows(4).any(|end| end == b"\r\n\r\n") {
        let is_http = answer.iter().zip(b"HTTP/").all(|(got, wanted)| got == wanted);
        if !is_http || stream.read_buf(&mut answer).await? == 0 {
            break;
        }
    }
    Ok(answer)
}

fn parse(answer: &[u8]) -> Option<Answer> {
    let answer = String::from_utf8_lossy(answer);
    let mut lines = answer.lines().take_while(|line| !line.is_empty());
    let status = lines.next()?.strip_prefix("HTTP/")?.split(' ').nth(1)?.parse().ok()?;
    let location = lines
        .filter_map(|line| line.split_once(':'))
        .find(|(name, _)| name.eq_ignore_ascii_case("location"));
    Some(Answer { status, location: location.map(|(_, url)| url.trim().to_owned()) })
}
