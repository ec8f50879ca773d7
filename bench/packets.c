// packets stream|datagrams|syns ADDRESS PORT COUNT: sends COUNT megabytes over TCP, COUNT UDP
// datagrams, or COUNT SYNs from ever new addresses.
// packets sink ADDRESS PORT COUNT: reads COUNT connections to their ends.
#include <arpa/inet.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BENCHMARK_NETWORK 0xc6130000 // 198.19.0.0/16

static char buffer[1000000];

static void require(int holds, const char *what) {
    if (!holds) {
        perror(what);
        exit(1);
    }
}

static void sink(struct sockaddr_in *address, int count) {
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    require(!bind(listener, (void *)address, sizeof *address) && !listen(listener, 1), "listen");
    puts("listening");
    fflush(stdout);
    while (count--)
        for (int client = accept(listener, NULL, NULL); read(client, buffer, sizeof buffer) > 0;)
            continue;
}

static void send_to(struct sockaddr_in *address, int type, int size, int count) {
    int client = socket(AF_INET, type, 0);
    require(!connect(client, (void *)address, sizeof *address), "connect");
    while (count--)
        require(write(client, buffer, size) == size, "write");
}

static void send_syns(struct sockaddr_in *to, int count) {
    int raw = socket(AF_INET, SOCK_RAW, IPPROTO_RAW);
    struct {
        struct iphdr ip;
        struct tcphdr tcp;
    } syn = {
        {.version = 4, .ihl = 5, .ttl = 64, .protocol = IPPROTO_TCP, .daddr = to->sin_addr.s_addr},
        {.source = htons(40000), .dest = to->sin_port, .doff = 5, .syn = 1},
    };
    while (count--) {
        syn.ip.saddr = htonl(BENCHMARK_NETWORK | (count & 0xffff));
        require(sendto(raw, &syn, sizeof syn, 0, (void *)to, sizeof *to) > 0, "sendto");
    }
}

int main(int argc, char **argv) {
    require(argc == 5, "arguments");
    struct sockaddr_in address = {AF_INET, htons(atoi(argv[3])), {inet_addr(argv[2])}};
    int count = atoi(argv[4]);
    if (!strcmp(argv[1], "sink"))
        sink(&address, count);
    else if (!strcmp(argv[1], "stream"))
        send_to(&address, SOCK_STREAM, sizeof buffer, count);
    else if (!strcmp(argv[1], "datagrams"))
        send_to(&address, SOCK_DGRAM, 16, count);
    else
        send_syns(&address, count);
}
