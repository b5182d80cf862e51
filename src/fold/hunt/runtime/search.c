/* Steers libFuzzer, beside driver.c. A reproducer does without it.

   Each input that is tried comes from one of three sources, which share the time: the samples that
   FOLD_OFFERS lists, the study of an input that has reached a new edge, and blind mutations.
   The last FOLD_CHOICES bytes of an input choose the harness's options, and stay at its end.

   The files `edges` and `state` are mapped, so that they outlast a process that dies. */
#include "study.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

void fold_start_clock(void);

enum { LONGEST_GROWN = 1 << 17, MOST_MADE = 200 };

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

#include "mutations.h"
#include "restoring.h"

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
