#include <stdlib.h>
#include <string.h>

#include "inventory.h"

static int sell_out(struct inventory *stock, const char *name) {
    struct item *item = inventory_find(stock, name);
    if (!item)
        return 1;
    inventory_remove(stock, item);
    printf("sold the last %d\n", item->quantity);
    return 0;
}

static int repack(const char *size) {
    int per_box = atoi(size);
    if (per_box < 0 || per_box > 1000)
        return 1;
    printf("100 items need %d boxes\n", boxes_needed(100, per_box));
    return 0;
}

int main(int argc, char **argv) {
    struct inventory stock = {0};
    if (argc != 4 || inventory_load(&stock, argv[1]) != 0) {
        fputs("usage: inventory FILE sell|repack VALUE\n", stderr);
        inventory_clear(&stock);
        return 2;
    }
    int status = strcmp(argv[2], "sell") == 0 ? sell_out(&stock, argv[3]) : repack(argv[3]);
    inventory_print(&stock, stdout);
    inventory_clear(&stock);
    return status;
}
