use super::*;
use crate::namespace::{ip, private_network};

fn network() -> (Rtnetlink, Link) {
    private_network();
    ip("link add eth0 mtu 1400 address 02:00:00:00:00:0b type veth peer name far0
        link set eth0 up
        link set far0 up
        address add 192.0.2.11/24 dev eth0
        address add 2001:db8::11/64 dev eth0 nodad");
    let mut kernel = Rtnetlink::open().unwrap();
    let link = kernel.links().unwrap().into_iter().find(|link| link.name == "eth0").unwrap();
    (kernel, link)
}

fn parsed(ip: &str) -> IpAddr {
    ip.parse().unwrap()
}

#[test]
#[ignore = "needs root"]
fn links_and_addresses_are_read() {
    let (mut kernel, eth0) = network();
    assert_eq!((eth0.kind.as_str(), eth0.mtu), ("veth", 1400));
    assert_eq!(eth0.mac.unwrap().to_string(), "02:00:00:00:00:0b");
    assert!(eth0.is_up && eth0.has_carrier && eth0.has_neighbours);
    assert!(!kernel.link(1).unwrap().has_neighbours);

    let global = kernel.addresses().unwrap().into_iter().filter(|address| address.is_global);
    let global: Vec<_> = global.map(|it| (it.prefix.to_string(), it.link)).collect();
    let expected = ["192.0.2.11/24", "2001:db8::11/64"].map(|it| (it.to_owned(), eth0.index));
    assert_eq!(global, expected);

    ip("link add vx0 index 77 type vxlan id 9 dstport 8472 dev eth0\nlink set far0 down");
    let vxlan = Vxlan { id: 9, port: 8472, underlay: Some(eth0.index) };
    assert_eq!(kernel.link(77).unwrap().vxlan, Some(vxlan));
    assert!(!kernel.link(eth0.index).unwrap().has_carrier);
    assert!(kernel.link(78).is_err());
}

#[test]
#[ignore = "needs root"]
fn routes_and_rules_are_read_and_followed() {
    let (mut kernel, eth0) = network();
    ip("route add 198.51.100.0/24 nexthop via 192.0.2.1 nexthop via 192.0.2.2
        route add prohibit 203.0.113.0/25 table 1000
        rule add to 203.0.113.0/24 lookup 1000 priority 7");
    let routes = kernel.routes().unwrap();
    let to = |ip| routes.iter().find(|it| it.destination.contains(parsed(ip))).unwrap();
    let (routed, refused) = (to("198.51.100.9"), to("203.0.113.9"));
    assert_eq!((routed.gateway, routed.link), (Some(parsed("192.0.2.1")), Some(eth0.index)));
    assert_eq!((refused.kind, refused.table), (RouteKind::Prohibit, 1000));
    let rule = kernel.rules().unwrap().into_iter().find(|rule| rule.priority == 7).unwrap();
    assert_eq!(rule.to_string(), "7: from all to 203.0.113.0/24 lookup 1000");

    let mut source = |ip| kernel.route_to(parsed(ip)).map(|it| it.source).map_err(|it| it.kind());
    assert_eq!(source("198.51.100.9"), Ok(Some(parsed("192.0.2.11"))));
    assert_eq!(source("2001:db8::9"), Ok(Some(parsed("2001:db8::11"))));
    assert_eq!(source("203.0.113.9"), Err(io::ErrorKind::PermissionDenied));
    assert_eq!(source("203.0.113.200"), Err(io::ErrorKind::NetworkUnreachable));
}

#[test]
#[ignore = "needs root"]
fn neighbours_are_read() {
    let (mut kernel, eth0) = network();
    ip("neighbour add 192.0.2.9 lladdr 02:00:00:00:00:09 dev eth0 nud stale");
    let found = kernel.neighbour(eth0.index, parsed("192.0.2.9")).unwrap();
    assert_eq!(
        (found.mac, found.reachability),
        (Some(Mac([2, 0, 0, 0, 0, 9])), Reachability::Stale)
    );
    assert!(kernel.neighbours().unwrap().contains(&found));
    let absent = kernel.neighbour(eth0.index, parsed("192.0.2.10"));
    assert_eq!(absent.unwrap_err().kind(), io::ErrorKind::NotFound);
}
