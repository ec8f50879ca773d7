//! Against the kernel's own NAT, in a network namespace.

use std::process::Command;
use std::time::Duration;

use super::*;
use crate::namespace::{feed, ip, private_network};

const LINKS: &str = "link add out type veth peer name far
    link set out up
    link set far up
    address add 10.1.0.1/24 dev out
    address add fd01::1/64 dev out nodad
    neighbour add 10.1.0.2 lladdr 02:00:00:00:00:02 dev out
    neighbour add fd01::2 lladdr 02:00:00:00:00:02 dev out
    route add default via 10.1.0.2
    route add ::/0 via fd01::2";
const RULES: &str = "table inet proxy {
    chain translate {
        type nat hook output priority -100;
        ip daddr 10.96.0.10 dnat ip to 10.244.1.5
        ip6 daddr fd96::10 dnat ip6 to fd44::5
        ip daddr 10.96.0.13 dnat ip to 10.1.0.77
        ip6 daddr fd96::13 dnat ip6 to fd01::77
        ip daddr 10.96.0.14 dnat ip to 10.1.0.1
        ip6 daddr fd96::14 dnat ip6 to fd01::1
    }
    chain refuse {
        type filter hook output priority 0;
        ip daddr 10.96.0.11 reject
        ip6 daddr fd96::11 reject
        ip daddr 10.96.0.15 reject with icmp host-prohibited
        ip6 daddr fd96::15 reject with icmpx admin-prohibited
    }
}";

#[test]
#[ignore = "needs root"]
fn a_datagram_shows_what_the_nodes_rules_did_with_it() {
    private_network();
    ip(LINKS);
    feed(Command::new("nft").args(["-f", "-"]), RULES);
    let (now, patience) = (Instant::now, Duration::from_mins(1));
    for (range, pod, own) in
        [("10.96.0.", "10.244.1.5", "10.1.0.1"), ("fd96::", "fd44::5", "fd01::1")]
    {
        let service = |number: u8| format!("{range}{number}").parse::<IpAddr>().unwrap();
        let send = |number| {
            Datagram::send((service(number), 53).into(), b"query".into(), Sending::Traced).unwrap()
        };
        let silent = |to| Delivery { left_for: Some(to), reply: Reply::Silence };
        assert_eq!(send(10).wait(now()), silent(pod.parse().unwrap()));
        assert_eq!(send(12).wait(now()), silent(service(12)));
        assert_eq!(
            send(11).wait(now() + patience),
            Delivery { left_for: None, reply: Reply::Refused }
        );
        assert!(matches!(send(13).wait(now() + patience).reply, Reply::NoHost(Some(_))));
        assert!(matches!(send(15).wait(now() + patience).reply, Reply::Prohibited(Some(_))));

        let own: IpAddr = own.parse().unwrap();
        let closed = Delivery { left_for: Some(own), reply: Reply::Refused };
        assert_eq!(send(14).wait(now() + patience), closed);
        let (server, query) = (UdpSocket::bind((own, 53)).unwrap(), send(14));
        server.send_to(b"yes", server.recv_from(&mut [0; 8]).unwrap().1).unwrap();
        let answer = Reply::Answer { bytes: b"yes".into(), hop_limit: 64 };
        assert_eq!(query.wait(now() + patience), Delivery { reply: answer, ..closed });
    }
}
