/* What every search needs: chance, the editing of an input, and the edges that a run has reached. */
#define _GNU_SOURCE
#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

extern __thread int fold_is_running;
extern uint8_t __start___sancov_cntrs[], __stop___sancov_cntrs[], etext[], _edata[];
void fold_abandon_run(void);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

enum { SITES = 1 << 16, SIZES = 251, FIELDS = 64 };
/* In comparisons. A long run is cut short, but for a sample and a few mutants. */
enum { USUAL_WORK = 1000000, MOST_WORK = 16 * USUAL_WORK, PATIENT_EVERY = 32 };

struct bytes {
    uint8_t *data;
    size_t size;
};

struct span {
    size_t at, size;
};

static struct {
    uint64_t runs, long_runs; /* a hunt reads these two */
    uint64_t offered, made;
    uint8_t studies[SITES], tries[4 * SITES], is_checksum[SITES];
    /* Offsets that the code has compared. Mutants of one sample mostly have its size. */
    uint32_t fields[SIZES][FIELDS];
} *state;

static size_t head, choices, capacity; /* the bytes at the start, and at the end, that cannot move */
static uint64_t work, work_limit = UINT64_MAX;

static uint64_t below(uint64_t limit) {
    static uint64_t seed;
    seed = seed ? seed : (uint64_t)time(NULL) << 20 ^ clock() ^ state->runs << 40;
    uint64_t bits = seed += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 31) * 0xbf58476d1ce4e5b9;
    return limit ? (bits ^ bits >> 29) % limit : 0;
}

#define ONE_OF(options) (options)[below(sizeof(options) / sizeof *(options))]

static uint64_t hashed(uint64_t hash, uint64_t more) {
    hash = (hash ^ more) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

static uint64_t hash_of(const uint8_t *data, size_t size) {
    uint64_t hash = size;
    while (size--)
        hash = hashed(hash, *data++);
    return hash;
}

static size_t least(size_t one, size_t other) { return one < other ? one : other; }

static void put_number(uint8_t *to, uint64_t value, size_t width, int is_big_endian) {
    for (size_t at = 0; at < width; at++)
        to[is_big_endian ? width - 1 - at : at] = value >> 8 * at;
}

/* Makes room for `added` bytes in place of `cut`. Null if the result would be too long. */
static uint8_t *reopen(struct bytes *input, size_t at, size_t cut, size_t added) {
    if (added > cut && input->size - cut + added > capacity)
        return NULL;
    memmove(input->data + at + added, input->data + at + cut, input->size - at - cut);
    input->size += added - cut;
    return input->data + at;
}

static void splice_in(struct bytes *input, size_t at, size_t cut, const void *from, size_t added) {
    uint8_t *gap = reopen(input, at, cut, added);
    if (gap)
        memcpy(gap, from, added);
}

static int is_text(struct bytes input) {
    size_t count = least(input.size, 64), plain = 0;
    for (size_t at = 0; at < count; at++)
        plain += (input.data[at] >= ' ' && input.data[at] < 127) || isspace(input.data[at]);
    return plain * 8 >= count * 7;
}

static int is_in_word(uint8_t byte) { return isalnum(byte) || byte == '_' || byte > 127; }

static struct span token_at(struct bytes input, size_t at) {
    size_t end = at + 1;
    while (at && is_in_word(input.data[at]) && is_in_word(input.data[at - 1]))
        at--;
    while (end < input.size && is_in_word(input.data[at]) && is_in_word(input.data[end]))
        end++;
    return (struct span){at, end - at};
}

/* Edges */

static uint8_t *reached, *is_known; /* by any run; by a run of this process that ended well */

static uint64_t word_at(const uint8_t *bytes) {
    uint64_t word;
    __builtin_memcpy(&word, bytes, sizeof word);
    return word;
}

/* Whether the run has reached one that is not yet marked. */
static int mark_edges(uint8_t *marks) {
    const uint8_t *counters = __start___sancov_cntrs;
    size_t count = __stop___sancov_cntrs - counters;
    int is_new = 0;
    for (size_t start = 0; start < count; start += 8)
        if (start + 8 > count || word_at(counters + start) & ~word_at(marks + start))
            for (size_t at = start; at < least(start + 8, count); at++)
                if (counters[at] && !marks[at])
                    is_new = marks[at] = reached[at] = 0xff;
    return is_new;
}

struct path {
    uint64_t hash, edges;
};

static struct path path_of_run(void) {
    struct path path = {0, 0};
    const uint8_t *counters = __start___sancov_cntrs;
    size_t count = __stop___sancov_cntrs - counters;
    for (size_t start = 0; start < count; start += 8)
        if (start + 8 > count || word_at(counters + start))
            for (size_t at = start; at < least(start + 8, count); at++)
                if (counters[at])
                    path = (struct path){hashed(path.hash, at), path.edges + 1};
    return path;
}
