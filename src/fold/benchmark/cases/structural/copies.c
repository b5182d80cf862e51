unsigned fold_left(const unsigned char *bytes, int size) { // expect: clone
    unsigned hash = 5381;
    int at = 0;
    while (at < size) {
        hash = hash * 33 + bytes[at];
        at++;
    }
    hash ^= hash >> 16;
    return hash;
}

#ifdef FIXED
unsigned longest_run(const unsigned char *text, int length) {
    unsigned best = 0, run = 0;
    for (int index = 1; index < length; index++) {
        run = text[index] == text[index - 1] ? run + 1 : 0;
        if (run > best)
            best = run;
    }
    return best;
}
#else
unsigned name_hash(const unsigned char *text, int length) {
    unsigned value = 5381;
    int index = 0;
    while (index < length) {
        value = value * 33 + text[index];
        index++;
    }
    value ^= value >> 16;
    return value;
}
#endif
