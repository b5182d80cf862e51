/* Clears up after a run that has not done so itself. One that was left has files open, and
   variables half set. So has a program, which also leaves its blocks and its output behind. */

#include <ftw.h>
#include <sanitizer/allocator_interface.h>
#include <sys/stat.h>

/* The table of harnesses is linked before the project, and marks where its variables start. */
extern const int fold_is_program;
extern char fold_data_start[], fold_bss_start[], _end[];

enum { PAGE = 4096, MOST_STREAMS = 64, MOST_LEFT = 1 << 16, MOST_DESCRIPTORS = 8, CHECK_EVERY = 32 };

struct region {
    char *start, *end, *copy, *is_written; /* the last per page */
};

/* The counters of edges follow the variables that have values. */
static struct region regions[] = {{fold_data_start, (char *)__start___sancov_cntrs}, {fold_bss_start, _end}};
static FILE *streams[MOST_STREAMS];
static void *left[MOST_LEFT];
static size_t stream_count, left_count;
static const char *work_folder;
static int first_descriptor;

static void enter_work_folder(void) {
    work_folder = getenv("FOLD_WORK");
    mkdir(work_folder, 0700);
    if (chdir(work_folder))
        abort();
}

/* By hand, since the sanitizer would object to the gaps between variables. Whether it differed. */
__attribute__((no_builtin)) static int copy_over(char *restrict to, const char *restrict from, size_t size) {
    char differences = 0;
    for (size_t at = 0; at < size; at++) {
        differences |= to[at] ^ from[at];
        to[at] = from[at];
    }
    return differences != 0;
}

static void remember_start(void) {
    if (first_descriptor)
        return;
    close(first_descriptor = open("/", O_RDONLY));
    for (struct region *it = regions; it < regions + 2; it++) {
        it->copy = malloc(it->end - it->start);
        it->is_written = calloc((it->end - it->start) / PAGE + 1, 1);
        copy_over(it->copy, it->start, it->end - it->start);
    }
}

/* Most pages are never written, so only some runs look at all of them. */
static void restore_variables(int looks_at_all) {
    for (struct region *it = regions; it < regions + 2; it++)
        for (size_t at = 0, size = it->end - it->start; at < size; at += PAGE)
            if (looks_at_all || it->is_written[at / PAGE])
                it->is_written[at / PAGE] |= copy_over(it->start + at, it->copy + at, least(PAGE, size - at));
}

static void remember_block(void *block) {
    if (fold_is_program && left_count < MOST_LEFT)
        left[left_count++] = block;
}

#define OPENING(name, parameters, arguments)                                     \
    FILE *__real_##name parameters;                                              \
    FILE *__wrap_##name parameters {                                             \
        FILE *stream = __real_##name arguments;                                  \
        if (stream && state && fold_is_running && stream_count < MOST_STREAMS)   \
            streams[stream_count++] = stream;                                    \
        return stream;                                                           \
    }
OPENING(fopen, (const char *path, const char *mode), (path, mode))
OPENING(fopen64, (const char *path, const char *mode), (path, mode))
OPENING(fdopen, (int descriptor, const char *mode), (descriptor, mode))

int __real_fclose(FILE *);

int __wrap_fclose(FILE *stream) {
    if (state && fold_is_running && (stream == stdin || stream == stdout || stream == stderr))
        return 0;
    for (size_t index = stream_count; index--;)
        if (streams[index] == stream)
            streams[index] = streams[--stream_count];
    __attribute__((musttail)) return __real_fclose(stream);
}

static int remove_below(const char *path, const struct stat *status, int kind, struct FTW *place) {
    if (place->level)
        remove(path);
    return 0;
}

static void restore(int was_left, int is_unusual) {
    static size_t runs;
    if (was_left || fold_is_program) {
        while (stream_count)
            __real_fclose(streams[--stream_count]);
        for (int more = 0; more < MOST_DESCRIPTORS; more++)
            close(first_descriptor + more);
        restore_variables(is_unusual || runs < CHECK_EVERY || runs % CHECK_EVERY == 0);
        runs++;
    }
    stream_count = 0;
    if (!fold_is_program)
        return;
    while (left_count)
        if (__sanitizer_get_ownership(left[--left_count]))
            free(left[left_count]);
    chdir(work_folder);
    nftw(work_folder, remove_below, MOST_DESCRIPTORS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
