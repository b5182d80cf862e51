#include "settings.h"

#include <stdlib.h>
#include <string.h>

struct setting {
    char *name;
    char *value;
    struct setting *next;
};

struct settings {
    struct setting *first;
    size_t count;
};

static unsigned char *is_letter;

static char *copy_of(const char *start, size_t length) {
    char *copy = calloc(length + 1, 1);
    if (!copy)
        abort();
    return memcpy(copy, start, length);
}

void settings_library_init(void) {
    static unsigned char table[256];
    memset(table + 'a', 1, 26);
    is_letter = table;
}

settings *settings_new(void) { return calloc(1, sizeof(settings)); }

void settings_free(settings *all) {
    while (all->first) {
        struct setting *gone = all->first;
        all->first = gone->next;
        free(gone->name);
        free(gone->value);
        free(gone);
    }
    free(all);
}

static void add(settings *all, char *name, char *value) {
    struct setting *added = malloc(sizeof *added);
    if (!added)
        abort();
    *added = (struct setting){name, value, all->first};
    all->first = added;
    all->count++;
}

/* An escape at the very end steps over `end`. */
static const char *end_of_value(const char *at, const char *end) {
    while (at != end && *at != '\n')
        at += *at == '\\' ? 2 : 1;
    return at;
}

int settings_parse(settings *all, const char *text, size_t length) {
    const char *at = text, *end = text + length;
    while (at < end) {
        const char *start = at;
        while (at < end && is_letter[(unsigned char)*at])
            at++;
        if (at == start || at == end || *at != '=')
            return -1;
        char *name = copy_of(start, at - start);
        start = at + 1;
        at = end_of_value(start, end);
        if (at == start)
            return -1; /* `name` is lost */
        add(all, name, copy_of(start, at - start));
        at += at < end;
    }
    return 0;
}

int settings_load_file(settings *all, const char *path) {
    char text[4096];
    FILE *file = fopen(path, "rb");
    if (!file)
        return -1;
    size_t length = fread(text, 1, sizeof text - 2, file);
    fclose(file);
    text[length] = text[length + 1] = '\n';
    return settings_parse(all, text, length + 2);
}

int settings_unpack(const unsigned char *packed, size_t size, settings **result) {
    if (size < 5 || memcmp(packed, "SET1", 4) != 0)
        return -1;
    size_t width = packed[4], count = (size - 5) / width; /* `width` may be zero */
    *result = settings_new();
    for (size_t index = 0; *result && index < count; index++)
        add(*result, copy_of((const char *)packed + 5 + index * width, width), copy_of("", 0));
    return *result ? 0 : -1;
}

size_t settings_count(const settings *all) { return all->count; }

const char *settings_name_at(const settings *all, size_t index) {
    const struct setting *found = all->first;
    while (index--)
        found = found->next;
    return found->name;
}

char *settings_to_text(const settings *all, enum settings_style style) {
    int width = style == SETTINGS_ALIGNED ? 8 : 0;
    size_t size = 1, used = 0;
    for (const struct setting *it = all->first; it; it = it->next)
        size += strlen(it->name) + strlen(it->value) + 2; /* no room for the padding */
    char *text = calloc(size, 1);
    for (const struct setting *it = all->first; text && it; it = it->next)
        used += sprintf(text + used, "%*s=%s\n", width, it->name, it->value);
    return text;
}
