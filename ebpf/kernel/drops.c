// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Counts the dropped TCP packets of chosen flows, by the kernel's reason. Any other drop is
// rejected as early as it can be, and takes no memory. src/drops.rs mirrors the structs. After any
// edit, run kernel/build.

#include "kernel.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

// The loader's own namespace.
volatile const u32 net_namespace = 0;

// Every path carries a packet of this size, so its drop is not for its size.
#define SMALL_PACKET 500

enum { NETFILTER = 1, TRAFFIC_FILTER, REVERSE_PATH, NO_ROUTE };

// A server that we dial, or with no address, a port that we serve.
struct endpoint {
	u32 address[4];
	u32 port;
};

struct drop_key {
	u32 peer[4];
	u32 local[4];
	u32 uid; // of an outgoing packet's socket
	u16 port; // the server's
	u8 reason;
	u8 is_incoming;
	u32 is_own_port;
};

struct drop_count {
	u64 packets;
	u64 small;
	u64 syns;
};

struct packet {
	struct drop_key key;
	u16 peer_port;
	u16 local_port;
	u8 is_syn;
};

MAP(watched, HASH, struct endpoint, u8, 256);
// Anyone can send to a port that we serve. A flood pushes out only what is not dropped again.
MAP(drops, LRU_HASH, struct drop_key, struct drop_count, 1024);

// The numbers differ between kernels, so the loader takes them from the kernel's BTF.
#define IS(name) (HAS_REASON(SKB_DROP_REASON_##name) && reason == REASON(SKB_DROP_REASON_##name))

INLINE u8 classify(u32 reason)
{
	if (IS(NETFILTER_DROP))
		return NETFILTER;
	if (IS(TC_INGRESS) || IS(TC_EGRESS) || IS(BPF_CGROUP_EGRESS))
		return TRAFFIC_FILTER;
	if (IS(IP_RPFILTER))
		return REVERSE_PATH;
	if (IS(IP_OUTNOROUTES) || IS(IP_INNOROUTES))
		return NO_ROUTE;
	return 0;
}

INLINE void map_ipv4(u32 *to, u32 address)
{
	to[2] = __builtin_bswap32(0xffff);
	to[3] = address;
}

// From the socket, which has the address as it was dialled, before any NAT.
INLINE int read_outgoing(struct sk_buff *skb, struct packet *packet)
{
	struct sock *sk = skb->sk;
	if (!sk || sk->__sk_common.skc_net.net->ns.inum != net_namespace)
		return 0;
	struct sock_common *common = &sk->__sk_common;
	u8 state = common->skc_state;
	// These two are short structs, with no more than the common part.
	if (state != TCP_NEW_SYN_RECV && state != TCP_TIME_WAIT) {
		if (sk->sk_protocol != IPPROTO_TCP)
			return 0;
		packet->key.uid = sk->sk_uid.val;
	}
	packet->is_syn = state == TCP_SYN_SENT || state == TCP_NEW_SYN_RECV;
	packet->peer_port = __builtin_bswap16(common->skc_dport);
	packet->local_port = common->skc_num;
	if (common->skc_family == AF_INET) {
		map_ipv4(packet->key.peer, common->skc_daddr);
		map_ipv4(packet->key.local, common->skc_rcv_saddr);
	} else if (HAS_FIELD(common->skc_v6_daddr)) {
		bpf_probe_read_kernel(packet->key.peer, 16, &common->skc_v6_daddr);
		bpf_probe_read_kernel(packet->key.local, 16, &common->skc_v6_rcv_saddr);
	}
	return 1;
}

INLINE int read_incoming(struct sk_buff *skb, struct packet *packet)
{
	if (skb->dev->nd_net.net->ns.inum != net_namespace)
		return 0;
	u16 protocol = __builtin_bswap16(skb->protocol);
	const u8 *header = READ(skb->head) + skb->network_header;
	if (protocol == ETH_P_IP) {
		struct ipv4_header ip;
		bpf_probe_read_kernel(&ip, sizeof(ip), header);
		if (ip.protocol != IPPROTO_TCP || __builtin_bswap16(ip.fragment) & IP_OFFSET)
			return 0;
		map_ipv4(packet->key.peer, ip.source);
		map_ipv4(packet->key.local, ip.destination);
		header += (ip.version_and_words & 0xf) * 4;
	} else if (protocol == ETH_P_IPV6) {
		struct ipv6_header ip;
		bpf_probe_read_kernel(&ip, sizeof(ip), header);
		if (ip.next_header != IPPROTO_TCP)
			return 0;
		__builtin_memcpy(packet->key.peer, ip.source, 16);
		__builtin_memcpy(packet->key.local, ip.destination, 16);
		header += sizeof(ip);
	} else {
		return 0;
	}
	struct tcp_header tcp;
	bpf_probe_read_kernel(&tcp, sizeof(tcp), header);
	packet->key.is_incoming = 1;
	packet->is_syn = !!(tcp.flags & TCP_FLAG_SYN);
	packet->peer_port = __builtin_bswap16(tcp.source);
	packet->local_port = __builtin_bswap16(tcp.destination);
	return 1;
}

// Says whether the packet is of a watched flow, and notes which end is the server.
INLINE int find_server(struct packet *packet)
{
	struct endpoint dialled = { .port = packet->peer_port };
	__builtin_memcpy(dialled.address, packet->key.peer, 16);
	if (bpf_map_lookup_elem(&watched, &dialled)) {
		packet->key.port = packet->peer_port;
		return 1;
	}
	struct endpoint served = { .port = packet->local_port };
	packet->key.port = packet->local_port;
	packet->key.is_own_port = 1;
	return !!bpf_map_lookup_elem(&watched, &served);
}

SEC("tp_btf/kfree_skb")
int on_drop(u64 *arguments)
{
	u8 reason = classify(arguments[2]);
	if (!reason)
		return 0;
	struct sk_buff *skb = (void *)arguments[0];
	struct packet packet = { .key.reason = reason };
	if (!(skb->skb_iif ? read_incoming(skb, &packet) : read_outgoing(skb, &packet)))
		return 0;
	if (!find_server(&packet))
		return 0;

	struct drop_count one = { 1, skb->len <= SMALL_PACKET, packet.is_syn };
	struct drop_count *count = bpf_map_lookup_elem(&drops, &packet.key);
	if (!count) {
		bpf_map_update_elem(&drops, &packet.key, &one, BPF_NOEXIST);
		return 0;
	}
	__sync_fetch_and_add(&count->packets, 1);
	__sync_fetch_and_add(&count->small, one.small);
	__sync_fetch_and_add(&count->syns, one.syns);
	return 0;
}
