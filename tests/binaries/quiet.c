/* Correct or checked code that looks faulty at the level of instructions. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void field_after_search(const char *text, char *out) {
    char line[64], key[64];
    if (read(0, line, sizeof line) != sizeof line) return;
    char *end = memchr(line, '=', sizeof line);
    if (end) write(1, memcpy(key, line, end - line), 1);
}
void fortified_copies(const char *packet) {
    char name[16], *user = getenv("USER");
    if (!user) return;
    puts(__builtin___strcpy_chk(name, user, sizeof name));
    puts(__builtin___strncpy_chk(name, packet, getchar() & 255, sizeof name));
    puts(__builtin___memcpy_chk(name, packet, getchar() & 255, sizeof name));
    __builtin___sprintf_chk(name, 1, sizeof name, "<%s>", user);
    puts(name);
}
unsigned guarded_division(unsigned total) { unsigned n = getchar(); return n == 0 ? 0 : total / n; }
int skipped_by_a_branch(int total) {
    volatile int never = 0;
    int zero = 0;
    if (zero) return total / zero + never;
    return total;
}
#ifdef __x86_64__
/* SLEIGH describes a rotation through the carry flag with a remainder. */
unsigned char rotation(unsigned char x) {
    __asm__("rclb %%cl, %0" : "+q"(x) : "c"(getchar()) : "cc");
    return x;
}
#endif
int (*volatile hook)(const char *) = system;
void unnamed_target(void) { char *text = getenv("TEXT"); hook = puts; if (text) hook(text); }
long member_set_by_a_callee(const char *path) {
    struct stat status;
    status.st_blksize = 0;
    return stat(path, &status) ? 0 : 4096 / status.st_blksize;
}
void filled_backwards(unsigned n) {
    char digits[12], *first = digits + sizeof digits;
    *--first = 0;
    do *--first = '0' + n % 10; while (n /= 10);
    puts(first);
}
__attribute__((noinline)) int total(const int *from, const int *to) {
    int sum = 0;
    while (to != from) sum += *--to;
    return sum;
}
int two_ranges(void) {
    int first[8], second[8];
    if (read(0, first, sizeof first) < 0 || read(0, second, sizeof second) < 0) return 0;
    return total(first, first + 8) ^ total(second, second + 8);
}
int biased_index(void) {
    char before[32], letters[26];
    int c = getchar();
    if (read(0, before, sizeof before) < 0 || read(0, letters, sizeof letters) < 0) return 0;
    return c >= 'a' && c <= 'z' ? letters[c - 'a'] : before[0];
}
int rows_and_columns(void) {
    struct { int key, value; } pairs[6];
    int grid[4][5], row = getchar() & 3;
    for (int i = 0; i < 6; i++) pairs[i].key = i, pairs[i].value = rand();
    for (int i = 0; i < 4; i++) for (int j = 0; j < 5; j++) grid[i][j] = pairs[j + 1].value;
    return grid[row][4] ^ pairs[row + 2].key;
}
void replaced_by_a_constant(void) {
    char line[80];
    if (fgets(line, sizeof line, stdin)) printf(strcpy(line, "fixed"));
}
struct link { struct link *next; struct chain *chain; };
struct chain { struct link *first; };
void drained_through_an_alias(struct chain *chain) {
    for (struct link *link; (link = chain->first); free(link)) link->chain->first = link->next;
}
int words_in_a_copy(void) {
    char *text = getenv("OPTIONS"), *copy = text ? malloc(strlen(text) + 1) : NULL;
    int count = 0;
    if (!copy) return 0;
    memcpy(copy, text, strlen(text) + 1);
    for (int i = 0; copy[i]; i++) if (copy[i] == ' ') count += rand();
    free(copy);
    return count;
}
struct cursor { const char *text; size_t at; };
int counter_beside_a_buffer(struct cursor *cursor) {
    char *end = NULL;
    size_t i = 0;
    while (cursor->text[cursor->at + i] == ' ') i++;
    return strtod(cursor->text, &end) > i;
}
int main(void) { return 0; }
