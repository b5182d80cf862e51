// arguments: x
#include <stdlib.h>

int main(int argc, char **argv) {
    (void)argv;
    char *scratch = malloc(32);
    if (scratch == NULL)
        return 0;
    if (argc > 1) {
        free(scratch);
#ifdef FIXED
        scratch = NULL;
#endif
    }
    free(scratch); // expect: double-free
    return 0;
}
