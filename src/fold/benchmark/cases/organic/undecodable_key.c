// As request_key.c, but the getter allocates nothing: only a key that is not valid gives null.
// Written for Fold after the fault in OpenSSL's `X509_to_X509_REQ`; no upstream code.
#include <stddef.h>

struct key {
    int algorithm;
};

struct certificate {
    const unsigned char *encoded_key;
    long encoded_length;
    struct key decoded;
};

struct request {
    int algorithm;
};

int decode_key(struct key *into, const unsigned char *encoded, long length);

struct key *public_key_of(struct certificate *certificate) {
    if (!decode_key(&certificate->decoded, certificate->encoded_key, certificate->encoded_length))
        return NULL;
    return &certificate->decoded;
}

void request_set_key(struct request *request, const struct key *key) {
    request->algorithm = key->algorithm; // expect: null-deref
}

int request_from(struct request *request, struct certificate *certificate) {
    struct key *key = public_key_of(certificate);
#ifdef FIXED
    if (!key)
        return 0;
#endif
    request_set_key(request, key);
    return 1;
}
