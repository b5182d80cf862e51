#include "inventory.h"

int inventory_load(struct inventory *stock, const char *path) {
    FILE *file = fopen(path, "r");
    if (!file)
        return -1;
    char name[64];
    int quantity, per_box;
    while (fscanf(file, "%63s %d %d", name, &quantity, &per_box) == 3) {
        if (per_box <= 0)
            return -1;
        if (inventory_add(stock, name, quantity, per_box) != 0)
            break;
    }
    return fclose(file);
}

int boxes_needed(int quantity, int per_box) {
    return quantity / per_box + (quantity % per_box != 0);
}

void inventory_print(const struct inventory *stock, FILE *out) {
    for (const struct item *item = stock->first; item; item = item->next)
        fprintf(out, "%-20s %5d in %d boxes\n", item->name, item->quantity,
                boxes_needed(item->quantity, item->per_box));
}
