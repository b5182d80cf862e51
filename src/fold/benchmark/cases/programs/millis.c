// arguments: 3000000
#include <stdlib.h>

int main(int argc, char **argv) {
    if (argc < 2)
        return 0;
    int seconds = atoi(argv[1]);
    if (seconds <= 0)
        return 0;
#ifdef FIXED
    if (seconds > 2000000)
        return 0;
#endif
    int millis = seconds * 1000; // expect: overflow
    return millis < 0;
}
