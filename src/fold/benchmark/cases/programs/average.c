// arguments: 0
#include <stdlib.h>

static int average(int total, int count) {
    return total / count; // expect: div-by-zero
}

int main(int argc, char **argv) {
    if (argc < 2)
        return 0;
    int count = atoi(argv[1]);
    if (count < 0)
        return 0;
#ifdef FIXED
    if (count == 0)
        return 0;
#endif
    return average(600, count) > 600;
}
