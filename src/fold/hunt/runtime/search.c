/* Steers libFuzzer, beside driver.c. A reproducer does without it.

   Each input that is tried comes from one of three sources, which share the time: the samples that
   FOLD_OFFERS lists, the study of an input that has reached a new edge, and blind mutations.
   The last FOLD_CHOICES bytes of an input choose the harness's options, and stay at its end.

   The files `edges` and `state` are mapped, so that they outlast a process that dies. */
#define _GNU_SOURCE
#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

extern __thread int fold_is_running;
extern uint8_t __start___sancov_cntrs[], __stop___sancov_cntrs[], etext[], _edata[];
void fold_abandon_run(void), fold_start_clock(void);

enum { SITES = 1 << 16, SIZES = 251, FIELDS = 64, LONGEST_GROWN = 1 << 17, MOST_MADE = 200 };
/* In comparisons. A long run is cut short, but for a sample and a few mutants. */
enum { USUAL_WORK = 1000000, MOST_WORK = 16 * USUAL_WORK, PATIENT_EVERY = 32 };

struct bytes {
    uint8_t *data;
    size_t size;
};

static struct {
    uint64_t runs, long_runs; /* campaign.py reads these two */
    uint64_t offered, made;
    uint8_t studies[SITES], tries[4 * SITES], is_checksum[SITES];
    /* Offsets that the code has compared. Mutants of one sample mostly have its size. */
    uint32_t fields[SIZES][FIELDS];
} *state;

static size_t choices, capacity;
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

static struct bytes read_file(const char *path) {
    struct bytes file = {NULL, 0};
    int descriptor = path ? open(path, O_RDONLY) : -1;
    if (descriptor >= 0) {
        file.size = lseek(descriptor, 0, SEEK_END);
        file.data = calloc(file.size + 1, 1);
        pread(descriptor, file.data, file.size, 0);
        close(descriptor);
    }
    return file;
}

/* Those of the file that a variable names. Gives their number. */
static size_t read_lines(const char *variable, char ***lines) {
    struct bytes file = read_file(getenv(variable));
    size_t count = 0;
    char *rest = (char *)file.data, *line;
    *lines = calloc(file.size / 2 + 1, sizeof **lines);
    while (rest && (line = strtok_r(rest, "\n", &rest)))
        (*lines)[count++] = line;
    return count;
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

#include "comparisons.h"
#include "mutations.h"
#include "restoring.h"
#include "study.h"

/* Samples */

static char **offers;
static size_t offer_count;

/* Each comes once with the usual options. Later it gets those of another input. */
static void offer(struct bytes *input) {
    int is_first = state->offered < offer_count;
    struct bytes sample = read_file(offers[is_first ? state->offered++ : below(offer_count)]);
    splice_in(input, 0, input->size - choices, sample.data, sample.size);
    if (is_first)
        memset(input->data + input->size - choices, 0, choices);
    free(sample.data);
}

/* What a writer makes is a sample for the readers. It goes to `made/`. */
static int home;

static void keep_outputs(size_t input_size) {
    for (size_t index = 0; index < stream_count; index++)
        fflush(streams[index]);
    DIR *folder = opendir(work_folder);
    for (struct dirent *it; folder && state->made < MOST_MADE && (it = readdir(folder));) {
        struct stat status;
        char name[32];
        if (it->d_type != DT_REG || fstatat(dirfd(folder), it->d_name, &status, 0))
            continue;
        int is_input = status.st_size == input_size || !strncmp(it->d_name, "fuzz-input", 10);
        if (is_input || !status.st_size || status.st_size > 2 * LONGEST_GROWN)
            continue;
        struct bytes file = read_file(it->d_name);
        sprintf(name, "made/%u", (unsigned)state->made++);
        int copy = openat(home, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
        write(copy, file.data, file.size);
        close(copy);
        free(file.data);
        unlinkat(dirfd(folder), it->d_name, 0);
    }
    if (folder)
        closedir(folder);
}

/* The turns of the sources */

static enum source { CORPUS, OFFER, STUDY, BLIND, REPAIR, SOURCES } source;
static uint64_t spent[SOURCES], least_work = UINT64_MAX;
static int is_fuzzing;

static enum source next_source(void) {
    static uint64_t before;
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    uint64_t now = clock.tv_sec * 1000000000ull + clock.tv_nsec;
    spent[source] += before ? now - before : 0;
    before = now;
    uint64_t others = spent[STUDY] + spent[BLIND];
    if (needs_repair() && spent[REPAIR] <= others)
        return REPAIR;
    if (state->offered < offer_count ? spent[OFFER] <= 4 * others
                                     : offer_count && choices && 32 * spent[OFFER] < others)
        return OFFER;
    return has_study() && 3 * spent[STUDY] <= 2 * spent[BLIND] ? STUDY : BLIND;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    struct bytes input = {data, size};
    capacity = most;
    if (source == CORPUS) {
        fold_start_clock();
        offer_count = read_lines("FOLD_OFFERS", &offers);
        read_words();
    }
    while (input.size <= choices)
        data[input.size++] = 0;
    source = next_source();
    if (source == REPAIR)
        repair(&input);
    else if (source == OFFER)
        offer(&input);
    else if (source == STUDY)
        study(&input);
    else
        mutate(&input);
    return input.size;
}

/* What the driver calls, unless it replays an input */

static void *mapped(const char *name, size_t size) {
    int file = open(name, O_RDWR | O_CREAT, 0600);
    ftruncate(file, size);
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED)
        abort();
    close(file);
    return memory;
}

void fold_start_search(int fuzzes) {
    size_t count = __stop___sancov_cntrs - __start___sancov_cntrs;
    is_fuzzing = fuzzes;
    choices = atol(getenv("FOLD_CHOICES"));
    state = mapped("state", sizeof *state);
    reached = mapped("edges", count + 1);
    is_known = calloc(count + 1, 1);
    home = open(".", O_RDONLY | O_DIRECTORY);
    enter_work_folder();
}

void fold_before_run(void) {
    int is_patient = !is_fuzzing || source == OFFER || (source == BLIND && !below(PATIENT_EVERY));
    work = 0;
    /* What every run has to do, such as to set tables up, comes on top. */
    work_limit = least_work == UINT64_MAX ? 4 * MOST_WORK
                                          : least_work + (is_patient ? MOST_WORK : USUAL_WORK);
    mismatch.width = 0;
    state->runs += is_fuzzing;
    remember_start();
}

void fold_after_run(const uint8_t *data, size_t size, int is_kept, int was_left) {
    struct bytes input = {(uint8_t *)data, size};
    int is_new = mark_edges(is_kept ? is_known : reached) && is_kept;
    state->long_runs += work > work_limit && work_limit >= MOST_WORK;
    work_limit = UINT64_MAX;
    if (is_fuzzing && is_new)
        keep_outputs(size - choices);
    restore(was_left, is_new);
    if (source == OFFER && is_new)
        spent[OFFER] /= 2;
    if (size > choices && work)
        least_work = least(least_work, work);
    if (source == STUDY)
        learn_from_run(input, is_kept);
    keep_for_repair(input, source == REPAIR);
    if (is_fuzzing && is_new && size > choices)
        plan_study(input);
}

void fold_on_wait(void) {
    work += USUAL_WORK / 16;
    if (work > work_limit)
        fold_abandon_run();
}

/* A large block takes long to clear. One that is too large fails at once. */
void fold_on_block(void *block, size_t size) {
    if (block) {
        work += size / 16;
        remember_block(block);
    }
}
