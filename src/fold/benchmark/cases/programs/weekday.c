// arguments: 7
#include <stdlib.h>

int main(int argc, char **argv) {
    int hours[7] = {0};
    if (argc < 2)
        return 0;
    int day = atoi(argv[1]);
    if (day < 0)
        return 0;
#ifdef FIXED
    if (day >= 7)
        return 0;
#else
    if (day > 7)
        return 0;
#endif
    hours[day] = 8; // expect: oob
    return hours[0] > 8;
}
