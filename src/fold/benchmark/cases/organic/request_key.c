// The getter gives null if it cannot allocate or decode the key, and the setter reads through it.
// Written for Fold after the fault in OpenSSL's `X509_to_X509_REQ`; no upstream code.
#include <stdlib.h>

struct key {
    int algorithm;
};

struct certificate {
    const unsigned char *encoded_key;
    long encoded_length;
};

struct request {
    int algorithm;
};

int decode_key(struct key *into, const unsigned char *encoded, long length);
void release_key(struct key *key);

struct key *public_key_of(const struct certificate *certificate) {
    struct key *key = malloc(sizeof *key);
    if (!key)
        return NULL;
    if (!decode_key(key, certificate->encoded_key, certificate->encoded_length)) {
        release_key(key);
        return NULL;
    }
    return key;
}

void request_set_key(struct request *request, const struct key *key) {
    request->algorithm = key->algorithm; // expect: unchecked-alloc
}

int request_from(struct request *request, const struct certificate *certificate) {
    struct key *key = public_key_of(certificate);
#ifdef FIXED
    if (!key)
        return 0;
#endif
    request_set_key(request, key);
    release_key(key);
    return 1;
}
