#include <stdlib.h>
#include <string.h>

#include "inventory.h"

static char *copy_name(const char *name) {
    char *copy = malloc(strlen(name));
    if (copy)
        strcpy(copy, name);
    return copy;
}

struct item *inventory_find(const struct inventory *stock, const char *name) {
    for (struct item *item = stock->first; item; item = item->next)
        if (strcmp(item->name, name) == 0)
            return item;
    return NULL;
}

int inventory_add(struct inventory *stock, const char *name, int quantity, int per_box) {
    struct item *item = malloc(sizeof *item);
    if (!item)
        return -1;
    item->name = copy_name(name);
    if (!item->name) {
        free(item);
        return -1;
    }
    item->quantity = quantity;
    item->per_box = per_box;
    item->next = stock->first;
    stock->first = item;
    stock->count++;
    return 0;
}

void inventory_remove(struct inventory *stock, struct item *item) {
    struct item **link = &stock->first;
    while (*link != item)
        link = &(*link)->next;
    *link = item->next;
    stock->count--;
    free(item->name);
    free(item);
}

void inventory_clear(struct inventory *stock) {
    while (stock->first)
        inventory_remove(stock, stock->first);
}
