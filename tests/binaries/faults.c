/* Each `_bad` function has one fault, of the kind that `expect` names, and its `_ok` twin none.
   Values go to output so that an optimizer has to keep them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HELPER __attribute__((noinline))

struct node { struct node *next; int value; };
struct table { int count; int *items; };

static HELPER int read_int(void) {
    char line[32];
    return fgets(line, sizeof line, stdin) ? atoi(line) : 1;
}
HELPER int ratio(int total, int parts) { return total / parts; }
HELPER int value_of(struct node *node) { return node->value; }
HELPER void release(struct node *node) { puts("bye"); free(node); }
HELPER void fill(char *target, size_t size) { memset(target, 'x', size); puts("full"); }
HELPER void run(const char *command) { if (system(command)) puts("failed"); }
HELPER struct node *make_node(void) { puts("new"); return calloc(1, sizeof(struct node)); }
HELPER void clear(struct table *table) { table->count = 0; table->items = NULL; }
HELPER int first_item(struct table *table) { return table->items[0]; }

int divide_input_bad(void) { return 1000 / read_int(); } // expect: div-by-zero
int divide_input_ok(void) { int n = read_int(); return n ? 1000 / n : 0; }

unsigned modulo_random_bad(unsigned x) { return x % (rand() & 7); } // expect: div-by-zero
unsigned modulo_random_ok(unsigned x) { return x % ((rand() & 7) + 1); }

int divide_in_callee_bad(void) { return ratio(100, getchar() - '0') + 1; } // expect: div-by-zero
int divide_in_callee_ok(void) { int n = getchar() - '0'; return n > 0 ? ratio(100, n) + 1 : 0; }

int divide_wrong_guard_bad(void) { int n = read_int(); return n < 0 ? -1 : 77 / n; } // expect: div-by-zero
int divide_wrong_guard_ok(void) { int n = read_int(); return n <= 0 ? -1 : 77 / n; }

long divide_by_length_bad(const char *name) { // expect: div-by-zero
    const char *text = getenv(name);
    return text ? 4096 / strlen(text) : 0;
}
long divide_by_length_ok(const char *name) {
    const char *text = getenv(name);
    return text && *text ? 4096 / strlen(text) : 0;
}

int divide_after_exit_bad(void) { // expect: div-by-zero
    int n = read_int();
    if (n == 0) puts("no");
    return 99 % n;
}
int divide_after_exit_ok(void) {
    int n = read_int();
    if (n == 0) exit(1);
    return 99 % n;
}

size_t null_environment_bad(void) { return strlen(getenv("HOME")) + 1; } // expect: null-deref
size_t null_environment_ok(void) { char *home = getenv("HOME"); return home ? strlen(home) + 1 : 0; }

void null_search_bad(char *line) { *strchr(line, '=') = 0; } // expect: null-deref
void null_search_ok(char *line) { char *sign = strchr(line, '='); if (sign) *sign = 0; }

int null_stream_bad(const char *path) { // expect: null-deref
    FILE *file = fopen(path, "r");
    int first = fgetc(file);
    fclose(file);
    return first;
}
int null_stream_ok(const char *path) {
    FILE *file = fopen(path, "r");
    if (!file) return -1;
    int first = fgetc(file);
    fclose(file);
    return first;
}

int null_argument_bad(void) { return value_of(NULL) + 1; } // expect: null-deref
int null_argument_ok(void) { struct node one = {NULL, 4}; return value_of(&one) + 1; }

int null_member_bad(void) { // expect: null-deref
    struct table table;
    clear(&table);
    return first_item(&table) + 1;
}
int null_member_ok(int *items) {
    struct table table;
    clear(&table);
    table.items = items;
    return first_item(&table) + 1;
}

int null_on_one_path_bad(struct node *given) { // expect: null-deref
    struct node *chosen = NULL;
    if (getchar() == 'y') chosen = given;
    puts("chosen");
    return value_of(chosen) + 1;
}
int null_on_one_path_ok(struct node *given) {
    struct node *chosen = NULL;
    int wanted = getchar() == 'y';
    if (wanted) chosen = given;
    puts("chosen");
    return wanted ? value_of(chosen) + 1 : 0;
}

struct node *alloc_store_bad(int value) { // expect: unchecked-alloc
    struct node *node = malloc(sizeof *node);
    node->value = value;
    return node;
}
struct node *alloc_store_ok(int value) {
    struct node *node = malloc(sizeof *node);
    if (node) node->value = value;
    return node;
}

char *alloc_copy_bad(const char *text) { return strcpy(malloc(strlen(text) + 1), text); } // expect: unchecked-alloc
char *alloc_copy_ok(const char *text) {
    char *copy = malloc(strlen(text) + 1);
    if (!copy) abort();
    return strcpy(copy, text);
}

struct node *alloc_wrapper_bad(void) { struct node *n = make_node(); n->value = 3; return n; } // expect: unchecked-alloc
struct node *alloc_wrapper_ok(void) { struct node *n = make_node(); if (n) n->value = 3; return n; }

int *alloc_grow_bad(int *old) { int *p = realloc(old, 64); p[15] = 1; return p; } // expect: unchecked-alloc
int *alloc_grow_ok(int *old) { int *p = realloc(old, 64); if (!p) return old; p[15] = 1; return p; }

void stack_string_bad(void) { // expect: oob
    char name[16], *user = getenv("USER");
    if (user) puts(strcpy(name, user));
}
void stack_string_ok(void) {
    char name[16], *user = getenv("USER");
    if (user && strlen(user) < sizeof name) puts(strcpy(name, user));
}

void stack_read_bad(int fd) { char data[64]; if (read(fd, data, 200) > 0) write(1, data, 8); } // expect: oob
void stack_read_ok(int fd) { char data[64]; if (read(fd, data, 64) > 0) write(1, data, 8); }

void stack_index_bad(void) { // expect: oob
    int counts[10] = {0}, index = read_int();
    if (index >= 0) counts[index] = 1;
    fwrite(counts, 1, sizeof counts, stdout);
}
void stack_index_ok(void) {
    int counts[10] = {0}, index = read_int();
    if (index >= 0 && index < 10) counts[index] = 1;
    fwrite(counts, 1, sizeof counts, stdout);
}

void stack_negative_bad(void) { // expect: oob
    char flags[40] = {0};
    int index = read_int();
    if (index < 40) flags[index] = 1;
    fwrite(flags, 1, sizeof flags, stdout);
}
void stack_negative_ok(void) {
    char flags[40] = {0};
    unsigned index = read_int();
    if (index < 40) flags[index] = 1;
    fwrite(flags, 1, sizeof flags, stdout);
}

void stack_callee_bad(void) { char text[24]; fill(text, 100); write(1, text, 4); } // expect: oob
void stack_callee_ok(void) { char text[24]; fill(text, 24); write(1, text, 4); }

void stack_until_newline_bad(void) { // expect: oob
    char line[32];
    int length = 0, c;
    while ((c = getchar()) != '\n' && c != EOF) line[length++] = c;
    write(1, line, 4);
}
void stack_until_newline_ok(void) {
    char line[32];
    int length = 0, c;
    while (length < 32 && (c = getchar()) != '\n' && c != EOF) line[length++] = c;
    write(1, line, 4);
}

void stack_one_more_bad(void) { char line[20]; if (fgets(line, 21, stdin)) puts(line); } // expect: oob
void stack_one_more_ok(void) { char line[20]; if (fgets(line, 20, stdin)) puts(line); }

void stack_format_bad(void) { // expect: oob
    char path[32], *home = getenv("HOME");
    if (home) { sprintf(path, "%s/.config", home); puts(path); }
}
void stack_format_ok(void) {
    char path[32], *home = getenv("HOME");
    if (home) { snprintf(path, sizeof path, "%s/.config", home); puts(path); }
}

void stack_length_bad(const char *packet) { // expect: oob
    char body[48];
    size_t length = getchar() & 0xff;
    memcpy(body, packet, length);
    write(1, body, 4);
}
void stack_length_ok(const char *packet) {
    char body[48];
    const char *end = memchr(packet, ':', sizeof body);
    if (!end) return;
    memcpy(body, packet, end - packet);
    write(1, body, 4);
}

char *heap_terminator_bad(const char *text) { // expect: oob
    char *copy = malloc(strlen(text));
    return copy ? strcpy(copy, text) : NULL;
}
char *heap_terminator_ok(const char *text) {
    char *copy = malloc(strlen(text) + 1);
    return copy ? strcpy(copy, text) : NULL;
}

int *heap_loop_bad(void) { // expect: oob
    int *items = malloc(50 * sizeof *items);
    for (int i = 0; items && i <= 50; i++) items[i] = rand();
    return items;
}
int *heap_loop_ok(void) {
    int *items = malloc(50 * sizeof *items);
    for (int i = 0; items && i < 50; i++) items[i] = rand();
    return items;
}

struct node *heap_small_bad(void) { // expect: oob
    struct node *node = malloc(sizeof node);
    if (node) { node->next = NULL; node->value = rand(); }
    return node;
}
struct node *heap_small_ok(void) {
    struct node *node = malloc(sizeof *node);
    if (node) { node->next = NULL; node->value = rand(); }
    return node;
}

char *heap_index_bad(void) { // expect: oob
    char *seen = calloc(100, 1);
    int c = getchar();
    if (seen && c != EOF) seen[c] = 1;
    return seen;
}
char *heap_index_ok(void) {
    char *seen = calloc(256, 1);
    int c = getchar();
    if (seen && c != EOF) seen[c] = 1;
    return seen;
}

char *heap_switch_bad(void) { // expect: oob
    char *block = malloc(8);
    if (!block) return NULL;
    switch (getchar()) {
    case 'a': block[0] = rand(); break;
    case 'b': puts("b"); break;
    case 'c': block[8] = rand(); break;
    case 'd': putchar(1); break;
    case 'e': block[3] = 2; break;
    case 'f': srand(4); break;
    }
    return block;
}
char *heap_switch_ok(void) {
    char *block = malloc(8);
    if (!block) return NULL;
    switch (getchar()) {
    case 'a': block[0] = rand(); break;
    case 'b': puts("b"); break;
    case 'c': block[7] = rand(); break;
    case 'd': putchar(1); break;
    case 'e': block[3] = 2; break;
    case 'f': srand(4); break;
    }
    return block;
}

void *size_product_bad(void) { unsigned count = read_int(); return malloc(count * 24u); } // expect: overflow
void *size_product_ok(void) { unsigned count = read_int(); return count > 1000 ? NULL : malloc(count * 24u); }

void *size_header_bad(FILE *file) { // expect: overflow
    unsigned length;
    return fread(&length, 4, 1, file) == 1 ? malloc(length + 16) : NULL;
}
void *size_header_ok(FILE *file) {
    unsigned length;
    return fread(&length, 4, 1, file) == 1 ? malloc((size_t)length + 16) : NULL;
}

void *size_wide_bad(FILE *file) { // expect: overflow
    size_t count;
    return fread(&count, sizeof count, 1, file) == 1 ? malloc(count * 8) : NULL;
}
void *size_wide_ok(FILE *file) {
    size_t count;
    return fread(&count, sizeof count, 1, file) == 1 && count < 4096 ? malloc(count * 8) : NULL;
}

void *size_area_bad(void) { // expect: overflow
    int width = read_int(), height = read_int();
    return width > 0 && height > 0 ? malloc(width * height) : NULL;
}
void *size_area_ok(void) {
    int width = read_int(), height = read_int();
    return width > 0 && height > 0 && width < 999 && height < 999 ? malloc(width * height) : NULL;
}

int freed_read_bad(struct node *node) { free(node); return node->value; } // expect: uaf
int freed_read_ok(struct node *node) { int value = node->value; free(node); return value; }

void freed_list_bad(struct node *node) { for (; node; node = node->next) free(node); } // expect: uaf
void freed_list_ok(struct node *node) {
    while (node) { struct node *next = node->next; free(node); node = next; }
}

int freed_by_callee_bad(struct node *node) { release(node); return value_of(node) + 1; } // expect: uaf
int freed_by_callee_ok(struct node *node) { int value = value_of(node); release(node); return value; }

void freed_text_bad(const char *text) { // expect: uaf
    char *copy = strdup(text);
    if (!copy) return;
    free(copy);
    printf("<%s>", copy);
}
void freed_text_ok(const char *text) {
    char *copy = strdup(text);
    if (!copy) return;
    printf("<%s>", copy);
    free(copy);
}

void twice_on_error_bad(int fd) { // expect: double-free
    char *data = malloc(32);
    if (!data) return;
    if (read(fd, data, 32) < 0) { perror("read"); free(data); }
    free(data);
}
void twice_on_error_ok(int fd) {
    char *data = malloc(32);
    if (!data) return;
    if (read(fd, data, 32) < 0) { perror("read"); free(data); data = NULL; }
    free(data);
}

void twice_by_callee_bad(struct node *node) { release(node); free(node); } // expect: double-free
void twice_by_callee_ok(struct node *node) { struct node *next = node->next; release(node); free(next); }

void twice_member_bad(struct table *table) { free(table->items); table->count = 0; free(table->items); } // expect: double-free
void twice_member_ok(struct table *table) { free(table->items); clear(table); free(table->items); }

void command_format_bad(void) { // expect: taint-sink
    char command[128], *folder = getenv("FOLDER");
    if (!folder) return;
    snprintf(command, sizeof command, "ls %s", folder);
    run(command);
}
void command_format_ok(void) {
    char command[128], *folder = getenv("FOLDER");
    if (!folder) return;
    snprintf(command, sizeof command, "sleep %d", atoi(folder));
    run(command);
}

void command_append_bad(void) { // expect: taint-sink
    char command[100] = "cat ";
    if (fgets(command + 4, 90, stdin)) system(command);
}
void command_append_ok(void) {
    char command[100] = "cat ";
    strcat(command, "notes.txt");
    system(command);
}

void format_input_bad(void) { char line[80]; if (fgets(line, sizeof line, stdin)) printf(line, 0); } // expect: taint-sink
void format_input_ok(void) { char line[80]; if (fgets(line, sizeof line, stdin)) printf("> %s", line); }

int main(void) { return 0; }
