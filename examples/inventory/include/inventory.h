#ifndef INVENTORY_H
#define INVENTORY_H

#include <stddef.h>
#include <stdio.h>

struct item {
    char *name;
    int quantity;
    int per_box;
    struct item *next;
};

struct inventory {
    struct item *first;
    size_t count;
};

struct item *inventory_find(const struct inventory *stock, const char *name);
int inventory_add(struct inventory *stock, const char *name, int quantity, int per_box);
void inventory_remove(struct inventory *stock, struct item *item);
void inventory_clear(struct inventory *stock);

int inventory_load(struct inventory *stock, const char *path);
void inventory_print(const struct inventory *stock, FILE *out);
int boxes_needed(int quantity, int per_box);

#endif
