// arguments: word
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    if (argc < 2)
        return 0;
    size_t length = strlen(argv[1]);
#ifdef FIXED
    char *copy = malloc(length + 1);
#else
    char *copy = malloc(length);
#endif
    if (!copy)
        return 0;
    memcpy(copy, argv[1], length);
    copy[length] = 0; // expect: oob
    free(copy);
    return 0;
}
