// connects PORT COUNT accept|refuse: dials loopback COUNT times, and accepts each itself or not.
#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void require(int holds, const char *what) {
    if (!holds) {
        perror(what);
        exit(1);
    }
}

int main(int argc, char **argv) {
    require(argc == 4, "arguments");
    struct sockaddr_in address = {AF_INET, htons(atoi(argv[1])), {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *to = (struct sockaddr *)&address;
    int accepts = strcmp(argv[3], "accept") == 0;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (accepts)
        require(bind(listener, to, sizeof address) == 0 && listen(listener, 8) == 0, "listen");

    for (int left = atoi(argv[2]); left > 0; left--) {
        int client = socket(AF_INET, SOCK_STREAM, 0);
        int failed = connect(client, to, sizeof address);
        require(accepts ? !failed : failed && errno == ECONNREFUSED, "connect");
        int server = accepts ? accept(listener, NULL, NULL) : -1;
        close(client);
        if (accepts)
            close(server);
    }
    // The agent vets a program while it runs, and polls once a second.
    sleep(2);
}
