//! Asks a health endpoint on this node, over a connection that is kept. It sends no credentials.

use std::io::{self, ErrorKind, Read, Write};
use std::time::{Duration, Instant};

use firstfault_host::tls;
use rustls::{ClientConnection, StreamOwned};

use super::endpoint::Endpoint;
use crate::connect::connect_locally;

const TIMEOUT: Duration = Duration::from_millis(2500);
const LONGEST_ANSWER: usize = 16 << 10;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Answer {
    /// A status and a body.
    Status(u16, String),
    /// It took the connection, and did not answer in time.
    Silent,
    /// Nothing listens, the address is not this node's, or it does not speak HTTP with us.
    Unreachable,
}

trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

pub(super) struct Client {
    pub(super) endpoint: Endpoint,
    connection: Option<Box<dyn Stream>>,
}

impl Client {
    pub(super) fn new(endpoint: Endpoint) -> Self {
        Self { endpoint, connection: None }
    }

    pub(super) fn get(&mut self) -> Answer {
        // The server may have closed the connection that was kept.
        let kept = self.connection.take().map(|stream| self.ask(stream));
        kept.filter(|answer| *answer != Answer::Unreachable)
            .unwrap_or_else(|| self.connect().map_or(Answer::Unreachable, |it| self.ask(it)))
    }

    fn connect(&self) -> io::Result<Box<dyn Stream>> {
        let to = self.endpoint.address;
        let stream = connect_locally(to, TIMEOUT)?;
        if !self.endpoint.is_tls {
            return Ok(Box::new(stream));
        }
        let (config, _) = tls::capturing_client().map_err(io::Error::other)?;
        let connection = ClientConnection::new(config, to.ip().into()).map_err(io::Error::other)?;
        Ok(Box::new(StreamOwned::new(connection, stream)))
    }

    fn ask(&mut self, mut stream: Box<dyn Stream>) -> Answer {
        match exchange(&mut *stream, &self.endpoint) {
            Ok((status, body)) => {
                self.connection = Some(stream);
                Answer::Status(status, body)
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => Answer::Silent,
            Err(_) => Answer::Unreachable,
        }
    }
}

/// In HTTP/1.0 no answer is chunked: it has a length, or ends with the connection.
fn exchange(stream: &mut dyn Stream, endpoint: &Endpoint) -> io::Result<(u16, String)> {
    let Endpoint { address, path, .. } = endpoint;
    let headers = "Connection: keep-alive\r\nUser-Agent: firstfault-probe";
    stream.write_all(
        format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n{headers}\r\n\r\n").as_bytes(),
    )?;
    let (start, mut received, mut chunk) = (Instant::now(), Vec::new(), [0; 2048]);
    loop {
        let count = match stream.read(&mut chunk) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => 0,
            read => read?,
        };
        received.extend(&chunk[..count]);
        let is_over = count == 0 || received.len() > LONGEST_ANSWER || start.elapsed() > TIMEOUT;
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut response = httparse::Response::new(&mut headers);
        match response.parse(&received).map_err(io::Error::other)? {
            httparse::Status::Complete(head) => {
                let body = &received[head..];
                if is_over || content_length(&response).is_some_and(|length| body.len() >= length) {
                    let status = response.code.unwrap_or_default();
                    return Ok((status, String::from_utf8_lossy(body).into_owned()));
                }
            }
            httparse::Status::Partial if is_over => return Err(ErrorKind::UnexpectedEof.into()),
            httparse::Status::Partial => {}
        }
    }
}

fn content_length(response: &httparse::Response) -> Option<usize> {
    let header =
        response.headers.iter().find(|it| it.name.eq_ignore_ascii_case("content-length"))?;
    str::from_utf8(header.value).ok()?.parse().ok()
}
