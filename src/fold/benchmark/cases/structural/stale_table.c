#include <stdlib.h>

static char *table;

char *table_get(void) {
    if (!table)
        table = calloc(256, 1);
    return table;
}

#ifdef FIXED
void table_drop(void) {
    free(table);
    table = NULL;
}
#else
void table_drop(void) {
    free(table); // expect: static-ptr-asymmetry
}
#endif
