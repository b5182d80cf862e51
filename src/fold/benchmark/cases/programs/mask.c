// arguments: 32
#include <stdlib.h>

#ifdef FIXED
#define WIDEST 31
#else
#define WIDEST 32
#endif

int main(int argc, char **argv) {
    if (argc < 2)
        return 0;
    int bit = atoi(argv[1]);
    if (bit < 0 || bit > WIDEST)
        return 0;
    unsigned mask = 1u << bit; // expect: bad-shift
    return mask == 0;
}
