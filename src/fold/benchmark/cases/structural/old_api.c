__attribute__((deprecated("use connect_with"))) int connect_plain(void);
int connect_with(int options);

int start(void) {
#ifdef FIXED
    return connect_with(0);
#else
    return connect_plain(); // expect: deprecated-api
#endif
}
