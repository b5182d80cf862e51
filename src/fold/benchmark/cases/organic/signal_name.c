// A peer's 32-bit length, plus one for the terminator, wraps to an allocation of nothing.
// Written for Fold after the fault in libssh2's handling of `exit-signal`; no upstream code.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

struct channel {
    int socket;
    char *signal_name;
};

static uint32_t big_endian(const unsigned char *at) {
    return (uint32_t)at[0] << 24 | (uint32_t)at[1] << 16 | (uint32_t)at[2] << 8 | at[3];
}

int read_signal_name(struct channel *channel) {
    unsigned char header[4];
    if (recv(channel->socket, header, sizeof header, MSG_WAITALL) != sizeof header)
        return -1;
    uint32_t length = big_endian(header);
#ifdef FIXED
    if (length == UINT32_MAX)
        return -1;
#endif
    channel->signal_name = malloc(length + 1); // expect: overflow
    if (!channel->signal_name)
        return -1;
    recv(channel->socket, channel->signal_name, length, MSG_WAITALL); // expect: oob
    channel->signal_name[length] = 0;
    return 0;
}
