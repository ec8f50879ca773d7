// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The little that we need of the kernel. The loader moves each field to where the running
// kernel has it (CO-RE), so only names and sizes matter here.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

#define SEC(name) __attribute__((section(name), used))
#define INLINE static inline __attribute__((always_inline))

enum { AF_INET = 2, IPPROTO_TCP = 6 };
enum { TCP_ESTABLISHED = 1, TCP_SYN_SENT = 2, TCP_TIME_WAIT = 6, TCP_CLOSE = 7, TCP_NEW_SYN_RECV = 12 };
enum { ETH_P_IP = 0x0800, ETH_P_IPV6 = 0x86dd, IP_OFFSET = 0x1fff, TCP_FLAG_SYN = 2 };
enum { BPF_MAP_TYPE_HASH = 1, BPF_MAP_TYPE_ARRAY = 2, BPF_MAP_TYPE_PERCPU_ARRAY = 6, BPF_MAP_TYPE_LRU_HASH = 9 };
enum { BPF_ANY = 0, BPF_NOEXIST = 1 };

static void *(*bpf_map_lookup_elem)(void *map, const void *key) = (void *)1;
static long (*bpf_map_update_elem)(void *map, const void *key, const void *value, u64 flags) = (void *)2;
static long (*bpf_map_delete_elem)(void *map, const void *key) = (void *)3;
static u64 (*bpf_ktime_get_ns)(void) = (void *)5;
static u64 (*bpf_get_current_uid_gid)(void) = (void *)15;
static long (*bpf_get_current_comm)(void *to, u32 size) = (void *)16;
static struct task_struct *(*bpf_get_current_task)(void) = (void *)35;
static u64 (*bpf_get_current_cgroup_id)(void) = (void *)80;
static long (*bpf_probe_read_kernel)(void *to, u32 size, const void *from) = (void *)113;
static long (*bpf_probe_read_kernel_str)(void *to, u32 size, const void *from) = (void *)115;

#define MAP(name, kind, key_type, value_type, capacity) \
	struct {                                        \
		int (*type)[BPF_MAP_TYPE_##kind];       \
		int (*max_entries)[capacity];           \
		key_type *key;                          \
		value_type *value;                      \
	} name SEC(".maps")

// A field behind a pointer that the verifier cannot follow. Zero if the pointer is null.
#define READ(field)                                                     \
	({                                                              \
		typeof(field) value;                                    \
		bpf_probe_read_kernel(&value, sizeof(value), &(field)); \
		value;                                                  \
	})

#define HAS_FIELD(field) __builtin_preserve_field_info(field, 2)
#define HAS_REASON(name) __builtin_preserve_enum_value(*(enum skb_drop_reason *)name, 0)
#define REASON(name) __builtin_preserve_enum_value(*(enum skb_drop_reason *)name, 1)

enum skb_drop_reason {
	SKB_DROP_REASON_NETFILTER_DROP = 1,
	SKB_DROP_REASON_TC_INGRESS,
	SKB_DROP_REASON_TC_EGRESS,
	SKB_DROP_REASON_BPF_CGROUP_EGRESS,
	SKB_DROP_REASON_IP_RPFILTER,
	SKB_DROP_REASON_IP_OUTNOROUTES,
	SKB_DROP_REASON_IP_INNOROUTES,
};

// As on the wire, so the same in every kernel.
struct ipv4_header {
	u8 version_and_words, service;
	u16 length, id, fragment;
	u8 hops, protocol;
	u16 checksum;
	u32 source, destination;
};
struct ipv6_header {
	u32 version_and_flow;
	u16 length;
	u8 next_header, hops;
	u32 source[4], destination[4];
};
struct tcp_header {
	u16 source, destination;
	u32 sequence, acknowledged;
	u8 words, flags;
	u16 window;
};

// Indexed by hand, since CO-RE cannot relocate a variable index.
struct pid_in_namespace {
	int nr;
	struct pid_namespace *ns;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common { unsigned int inum; };
struct net { struct ns_common ns; };
typedef struct { struct net *net; } possible_net_t;
struct in6_addr { union { u32 u6_addr32[4]; } in6_u; };
struct sock_common {
	u32 skc_daddr;
	u32 skc_rcv_saddr;
	u16 skc_dport;
	u16 skc_num;
	unsigned char skc_state;
	unsigned short skc_family;
	possible_net_t skc_net;
	struct in6_addr skc_v6_daddr;
	struct in6_addr skc_v6_rcv_saddr;
};
struct net_device { possible_net_t nd_net; };
struct sk_buff {
	struct net_device *dev;
	struct sock *sk;
	char cb[48];
	unsigned int len;
	int skb_iif;
	u16 protocol;
	u16 network_header;
	unsigned char *head;
};
typedef struct { u32 val; } kuid_t;
struct sk_buff_head { struct sk_buff *next; u32 qlen; };
struct sock {
	struct sock_common __sk_common;
	struct sk_buff_head sk_error_queue;
	u16 sk_protocol;
	kuid_t sk_uid;
	int sk_err;
	int sk_err_soft;
	struct socket *sk_socket;
};
struct inet_connection_sock { u8 icsk_retransmits; };
struct sock_extended_err { u32 ee_errno; };
struct sock_exterr_skb { struct sock_extended_err ee; };

struct qstr { const unsigned char *name; };
struct dentry { struct qstr d_name; };
struct path { struct dentry *dentry; };
struct super_block { u32 s_dev; };
struct inode { struct super_block *i_sb; unsigned long i_ino; };
struct socket_alloc { struct inode vfs_inode; };
struct file { struct path f_path; struct inode *f_inode; };
struct mm_struct { struct file *exe_file; };

struct kernfs_node { const char *name; };
struct cgroup_subsys_state { struct cgroup *cgroup; struct cgroup_subsys_state *parent; };
struct cgroup { struct cgroup_subsys_state self; struct kernfs_node *kn; };
struct css_set { struct cgroup *dfl_cgrp; };

struct pid_namespace { struct ns_common ns; };
struct upid { int nr; };
struct pid { unsigned int level; struct upid numbers[1]; };
struct task_struct {
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct css_set *cgroups;
};

#pragma clang attribute pop
