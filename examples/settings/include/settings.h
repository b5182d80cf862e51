/* Reads lines of `name = value`, and a packed form of them. It has faults, for `fold hunt`. */
#ifndef SETTINGS_H
#define SETTINGS_H

#include <stddef.h>
#include <stdio.h>

typedef struct settings settings;
enum settings_style { SETTINGS_PLAIN, SETTINGS_ALIGNED, SETTINGS_STYLE_COUNT };

void settings_library_init(void);

settings *settings_new(void);
void settings_free(settings *all);

/* Each returns 0, or -1 for bad input. */
int settings_parse(settings *all, const char *text, size_t length);
int settings_load_file(settings *all, const char *path);
int settings_unpack(const unsigned char *packed, size_t size, settings **result);

size_t settings_count(const settings *all);
const char *settings_name_at(const settings *all, size_t index);
/* The caller frees the text. */
char *settings_to_text(const settings *all, enum settings_style style);

#endif
