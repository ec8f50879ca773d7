//! The bytecode with which the kernel picks sockets by their ports.

const INET_DIAG_REQ_BYTECODE: u16 = 1;
const JUMP: u8 = 1;
const LOCAL_PORT_IS: u8 = 11;
const REMOTE_PORT_IS: u8 = 12;
/// A comparison, its port, and a jump.
const TEST_SIZE: u16 = 12;
const MOST_TESTS: usize = 1024;

/// The attribute of a request that passes a socket with one of these ports.
///
/// Each instruction is a code and two distances: to go on a match, and otherwise. A socket passes
/// if it lands on the very end, and fails if it lands 4 bytes past it.
pub(crate) fn any_port(local: &[u16], remote: &[u16]) -> Vec<u8> {
    let instruction = |code: u8, yes: u8, no: u16| [[code, yes], no.to_ne_bytes()].concat();
    let local = local.iter().map(|port| (LOCAL_PORT_IS, *port));
    let tests = local.chain(remote.iter().map(|port| (REMOTE_PORT_IS, *port))).take(MOST_TESTS);
    // From the end, where there is only a jump past it.
    let (mut code, mut size) = (instruction(JUMP, 4, 8), 4);
    for (comparison, port) in tests {
        let test = [
            instruction(comparison, 8, TEST_SIZE),
            instruction(0, 0, port),
            instruction(JUMP, 4, size + 4),
        ];
        code.splice(..0, test.concat());
        size += TEST_SIZE;
    }
    [&(size + 4).to_ne_bytes()[..], &INET_DIAG_REQ_BYTECODE.to_ne_bytes(), &code].concat()
}
