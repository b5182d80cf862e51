// arguments: novalue
#include <string.h>

int main(int argc, char **argv) {
    if (argc != 2)
        return 0;
    char *equals = strchr(argv[1], '=');
#ifdef FIXED
    if (!equals)
        return 0;
#endif
    *equals = 0; // expect: null-deref
    return 0;
}
