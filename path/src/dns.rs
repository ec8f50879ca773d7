//! One DNS query to one server, over UDP.

use std::io;
use std::io::ErrorKind::{Interrupted, WouldBlock};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

const HEADER: usize = 12;
const IS_RESPONSE: u8 = 0x80;
const WANTS_RECURSION: u8 = 0x01;
const CLASS_INTERNET: u16 = 1;
const LONGEST_LABEL: usize = 63;
const LONGEST_NAME: usize = 253;
/// Without EDNS a server sends no more.
const LARGEST_ANSWER: usize = 512;

/// What to ask for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RecordType {
    /// IPv4 addresses.
    A = 1,
    /// A zone's name servers. Any working resolver has those of the root, `.`.
    Ns = 2,
    /// IPv6 addresses.
    Aaaa = 28,
}

/// A server's answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Answer {
    /// How it went.
    pub code: ResponseCode,
    /// The addresses in it.
    pub addresses: Vec<IpAddr>,
}

/// How a server says that a query went.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ResponseCode {
    /// `NOERROR`.
    NoError,
    /// `SERVFAIL`: it could not find out, as when its upstream is down.
    ServerFailure,
    /// `NXDOMAIN`.
    NoSuchName,
    /// `REFUSED`.
    Refused,
    /// Any other.
    Other(u8),
}

/// Asks `server` once for the absolute `name`. The error is `TimedOut` if no answer comes.
pub fn query(
    server: SocketAddr,
    name: &str,
    kind: RecordType,
    timeout: Duration,
) -> io::Result<Answer> {
    Query::send(server, name, kind)?.answer(Instant::now() + timeout)
}

/// A query that was sent.
pub(crate) struct Query {
    socket: UdpSocket,
    question: Vec<u8>,
}

impl Query {
    pub(crate) fn send(server: SocketAddr, name: &str, kind: RecordType) -> io::Result<Self> {
        let question = encode(fastrand::u16(..), name, kind).ok_or(io::ErrorKind::InvalidInput)?;
        let any: IpAddr = if server.is_ipv4() {
            Ipv4Addr::UNSPECIFIED.into()
        } else {
            Ipv6Addr::UNSPECIFIED.into()
        };
        let socket = UdpSocket::bind((any, 0))?;
        socket.connect(server)?;
        socket.send(&question)?;
        Ok(Self { socket, question })
    }

    /// An answer that is already there is given even after the `deadline`.
    pub(crate) fn answer(&self, deadline: Instant) -> io::Result<Answer> {
        let mut buffer = [0; LARGEST_ANSWER];
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            self.socket.set_read_timeout(Some(left.max(Duration::from_micros(1))))?;
            let received = self.socket.recv(&mut buffer);
            match received.map(|length| decode(&self.question, &buffer[..length])) {
                Ok(Some(answer)) => return Ok(answer),
                Err(error) if !matches!(error.kind(), WouldBlock | Interrupted) => {
                    return Err(error);
                }
                _ if left.is_zero() => return Err(io::ErrorKind::TimedOut.into()),
                _ => {}
            }
        }
    }
}

pub(crate) fn encode(id: u16, name: &str, kind: RecordType) -> Option<Vec<u8>> {
    let name =
        Some(name.strip_suffix('.').unwrap_or(name)).filter(|it| it.len() <= LONGEST_NAME)?;
    let mut bytes = [id.to_be_bytes(), [WANTS_RECURSION, 0], 1u16.to_be_bytes()].concat();
    bytes.resize(HEADER, 0);
    for label in name.split_terminator('.') {
        bytes.push((1..=LONGEST_LABEL).contains(&label.len()).then_some(label.len() as u8)?);
        bytes.extend(label.bytes());
    }
    bytes.push(0);
    bytes.extend([kind as u16, CLASS_INTERNET].map(u16::to_be_bytes).as_flattened());
    Some(bytes)
}

/// `None` unless `response` answers `question`. One that was cut short gives what it has.
pub(crate) fn decode(question: &[u8], response: &[u8]) -> Option<Answer> {
    let (header, _) = response.first_chunk::<HEADER>()?.as_chunks();
    let &[id, [flags, code], _questions, answers, ..] = header else { return None };
    if !question.starts_with(&id) || flags & IS_RESPONSE == 0 {
        return None;
    }
    let mut rest = response.get(question.len()..).unwrap_or_default();
    let records = (0..u16::from_be_bytes(answers)).map_while(|_| take_record(&mut rest));
    let address = |(kind, data): (u16, &[u8])| match kind {
        _ if kind == RecordType::A as u16 => <[u8; 4]>::try_from(data).ok().map(IpAddr::from),
        _ if kind == RecordType::Aaaa as u16 => <[u8; 16]>::try_from(data).ok().map(IpAddr::from),
        _ => None,
    };
    let code = match code & 0xf {
        0 => ResponseCode::NoError,
        2 => ResponseCode::ServerFailure,
        3 => ResponseCode::NoSuchName,
        5 => ResponseCode::Refused,
        other => ResponseCode::Other(other),
    };
    Some(Answer { code, addresses: records.filter_map(address).collect() })
}

/// The type and the data of the next record.
fn take_record<'a>(rest: &mut &'a [u8]) -> Option<(u16, &'a [u8])> {
    // A name ends with an empty label, or with a two-byte pointer to another name.
    loop {
        match usize::from(*rest.split_off_first()?) {
            0 => break,
            length @ ..=LONGEST_LABEL => _ = rest.split_off(..length)?,
            _ => {
                rest.split_off_first()?;
                break;
            }
        }
    }
    let (&[kind, _class, _, _ttl, length], _) = rest.split_off(..10)?.as_chunks() else {
        return None;
    };
    Some((u16::from_be_bytes(kind), rest.split_off(..usize::from(u16::from_be_bytes(length)))?))
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// An answer to `question` with an alias, and then `addresses`.
    pub(crate) fn response(question: &[u8], code: u8, addresses: &[Ipv4Addr]) -> Vec<u8> {
        let mut bytes = question.to_vec();
        (bytes[2], bytes[3], bytes[7]) = (IS_RESPONSE, code, 1 + addresses.len() as u8);
        bytes.extend(b"\xc0\x0c\0\x05\0\x01\0\0\0\x3c\0\x04\x02lb\0");
        for address in addresses {
            bytes.extend(b"\x02lb\0\0\x01\0\x01\0\0\0\x3c\0\x04");
            bytes.extend(address.octets());
        }
        bytes
    }

    #[test]
    fn a_server_is_asked_and_an_answer_to_another_question_is_passed_over() {
        let server = UdpSocket::bind("127.0.0.1:0").unwrap();
        let (address, ip) = (server.local_addr().unwrap(), Ipv4Addr::new(10, 0, 0, 11));
        let serving = std::thread::spawn(move || {
            let mut buffer = [0; LARGEST_ANSWER];
            let (length, client) = server.recv_from(&mut buffer).unwrap();
            assert_eq!(&buffer[HEADER..length], b"\x03api\x07example\0\0\x01\0\x01");
            let (right, mut wrong) =
                (response(&buffer[..length], 0, &[ip]), response(&buffer[..length], 3, &[]));
            wrong[0] ^= 1;
            for response in [wrong, right] {
                server.send_to(&response, client).unwrap();
            }
        });
        let answer = query(address, "api.example.", RecordType::A, Duration::from_mins(1));
        serving.join().unwrap();
        let expected = Answer { code: ResponseCode::NoError, addresses: vec![ip.into()] };
        assert_eq!(answer.unwrap(), expected);
    }

    #[test]
    fn a_silent_server_is_a_timeout() {
        let server = UdpSocket::bind("127.0.0.1:0").unwrap();
        let asked = query(server.local_addr().unwrap(), ".", RecordType::Ns, Duration::ZERO);
        assert_eq!(asked.unwrap_err().kind(), io::ErrorKind::TimedOut);
    }

    #[test]
    fn an_answer_that_is_cut_anywhere_gives_its_whole_records() {
        let question = encode(7, "api.example", RecordType::A).unwrap();
        let whole = response(&question, 0, &[Ipv4Addr::LOCALHOST]);
        for length in 0..=whole.len() {
            let count = decode(&question, &whole[..length]).map(|answer| answer.addresses.len());
            assert_eq!(count, (length >= HEADER).then_some(usize::from(length == whole.len())));
        }
    }

    #[test]
    fn what_is_no_name_is_not_sent() {
        for name in ["a..b", &"a".repeat(64), &"a.".repeat(128)] {
            assert_eq!(encode(7, name, RecordType::A), None);
        }
    }
}
