/* Leaks, unset memory and frames with `alloca`, each with a correct twin. */
#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define APART __attribute__((noinline))
struct pair { long key, *value; };

APART static int fill(char *line) { return fgets(line, 80, stdin) != NULL; }

int line_ok(void) {
    char *line = malloc(80);
    if (!line) return -1;
    int has = fill(line);
    if (has) puts(line);
    free(line);
    return has;
}
int line_bad(void) { // expect: leak
    char *line = malloc(80);
    if (!line) return -1;
    if (!fill(line)) return 0;
    puts(line);
    free(line);
    return 1;
}

char *kept_ok(void) { return strdup("kept"); }

int stream_ok(const char *path) {
    FILE *file = fopen(path, "r");
    if (!file) return -1;
    int first = fgetc(file);
    fclose(file);
    return first;
}
int stream_bad(const char *path) { // expect: leak
    FILE *file = fopen(path, "r");
    if (!file) return -1;
    return fgetc(file) + 1;
}

APART struct pair *make(long key) {
    struct pair *made = malloc(sizeof *made);
    if (!made) abort();
    made->key = key;
    return made;
}
struct pair *unset_ok(void) {
    struct pair *made = make(1);
    if (made->key) puts("set");
    return made;
}
struct pair *unset_bad(void) { // expect: uninit
    struct pair *made = make(1);
    if (made->value) puts("set");
    return made;
}

int scratch_ok(const char *text) {
    char small[16], *copy = alloca(strlen(text) + 1);
    strcpy(copy, text);
    snprintf(small, sizeof small, "%s", copy);
    return puts(copy) + puts(small);
}
int rounds_ok(const char *text, int n) {
    int total = 0;
    for (int i = 0; i < n; i++) {
        char copy[strlen(text) + 1];
        strcpy(copy, text);
        total += puts(copy);
    }
    return total;
}

int many(const char *, int, int, int, int, int, int);
int sometimes_ok(const char *text, int wanted) {
    if (wanted) {
        char *copy = alloca(strlen(text) + 1);
        text = strcpy(copy, text);
    }
    return many(text, 1, 2, 3, 4, 5, 6) + 1;
}

APART void *regrown(void *old, size_t size) {
    void *block = realloc(old, size);
    if (!block && (!old || size)) abort();
    return block;
}
char *regrown_ok(char *old, size_t size, size_t used) {
    return memcpy(regrown(old, size), "text", used % 5);
}

double pow(double, double);
double power_ok(double base) { puts("power"); return pow(base, base) + 1; }
