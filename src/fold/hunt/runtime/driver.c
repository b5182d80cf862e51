/* Runs one of several harnesses under libFuzzer, and goes on past their faults.

   Link it with `--wrap` for each `__wrap_` function below. FOLD_HARNESS numbers the harness, and
   FOLD_MODE is one of:
     (unset)  run an input as any fuzz target would, with the sanitizers' reports
     fuzz     for FOLD_MILLISECONDS; a run that faults is left, and its input goes to `found/`
     survey   the same for runs that leave blocks behind
     starve   run each input again and again, and fail one allocation that has not yet failed
     shrink   cut an input down while it has the fault FOLD_FAULT, and write it to `shrunk`

   A fault is named by a hash of where it happens, and so is saved only once.
   An input that ends in TRAILER and a number makes the allocation of that number fail. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sanitizer/allocator_interface.h>
#include <sanitizer/asan_interface.h>
#include <sanitizer/common_interface_defs.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

typedef int harness(const uint8_t *data, size_t size);
typedef int set_up(int *count, char ***arguments);
extern harness *const fold_harnesses[];
extern set_up *const fold_set_ups[];
extern char __executable_start[], etext[];
extern const int fold_is_program;
/* Of search.c, which is linked wherever FOLD_MODE is set. */
__attribute__((weak)) void fold_start_search(int fuzzes), fold_before_run(void), fold_on_wait(void),
    fold_after_run(const uint8_t *data, size_t size, int is_kept, int was_left),
    fold_on_block(void *block, size_t size);
void __ubsan_get_current_report_data(const char **kind, const char **message, const char **file,
                                     unsigned *line, unsigned *column, char **address);

enum { MOST_FAULTS = 1 << 10, MOST_BLOCKS = 1 << 16, MOST_LOCKS = 16, STACK_SIZE = 1 << 28 };
enum { FRAMES = 6, SAME_FAULT = 77, MOST_SITES = 1 << 16, MOST_VISITS = 3 };
enum { LOADING_MILLISECONDS = 5000 };
static const char TRAILER[8] = "\0FAILS:";

static enum { REPLAY, FUZZ, SURVEY, STARVE, SHRINK } mode;
static harness *chosen;
static long deadline;
static uintptr_t stack; /* where it starts */
static const uint8_t *input;
static size_t input_size;
static uint64_t wanted_fault;
static int home, has_faulted, has_given_up;
static uint32_t allocations, failing; /* counted from 1 in each run */
__thread int fold_is_running;
static sigjmp_buf end_of_run;

static long milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static uint64_t mixed(uint64_t hash, uint64_t more) { return (hash ^ more) * 0x100000001b3; }

static int is_own(uintptr_t address) {
    return address >= (uintptr_t)__executable_start && address < (uintptr_t)etext;
}

static void save(const char *name, const void *data, size_t size) {
    int file = openat(home, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (file >= 0) {
        write(file, data, size);
        if (mode == STARVE && failing) {
            write(file, TRAILER, sizeof TRAILER);
            write(file, &failing, sizeof failing);
        }
        close(file);
    }
}

static void note(const char *kind, uint64_t fault) {
    static uint64_t seen[MOST_FAULTS];
    char name[40];
    if (mode == SHRINK && fault == wanted_fault)
        _exit(SAME_FAULT);
    if (mode == SHRINK || seen[fault % MOST_FAULTS] == fault)
        return;
    seen[fault % MOST_FAULTS] = fault;
    snprintf(name, sizeof name, "found/%s-%016llx", kind, (unsigned long long)fault);
    save(name, input, input_size);
}

/* Only a run's first fault counts, since the others may follow from it. */
static void note_fatal(uint64_t fault) {
    if (!has_faulted++ && !(has_given_up && failing))
        note("crash", fault);
}

static _Noreturn void leave(void) {
    if (!fold_is_running) /* another thread cannot jump there */
        _exit(0);
    siglongjmp(end_of_run, 1);
}

/* Without a fault to show, so the input is still of use. Another thread has to go on. */
void fold_abandon_run(void) {
    if (fold_is_running) {
        has_given_up |= !has_faulted++;
        leave();
    }
}

/* The caller counts too, since a small helper fails for each of its callers' mistakes. */
static void fail_in(void *const *frame) {
    if (mode != REPLAY) {
        void *const *outer = frame[0];
        uintptr_t caller = stack - (uintptr_t)outer < STACK_SIZE ? (uintptr_t)outer[1] : 0;
        note_fatal(mixed(mixed(0, (uintptr_t)frame[1]), is_own(caller) ? caller : 0));
        leave();
    }
}

/* Faults */

#define BAD_ACCESS(name)                                          \
    void __real___asan_report_##name(uintptr_t, size_t);          \
    void __wrap___asan_report_##name(uintptr_t at, size_t size) { \
        fail_in(__builtin_frame_address(0));                      \
        __real___asan_report_##name(at, size);                    \
    }
BAD_ACCESS(load1) BAD_ACCESS(load2) BAD_ACCESS(load4) BAD_ACCESS(load8) BAD_ACCESS(load16)
BAD_ACCESS(store1) BAD_ACCESS(store2) BAD_ACCESS(store4) BAD_ACCESS(store8) BAD_ACCESS(store16)
BAD_ACCESS(load_n) BAD_ACCESS(store_n)

static int is_bad(const void *start, size_t size) {
    return mode != REPLAY && (size >> 40 || __asan_region_is_poisoned((void *)start, size));
}

#define BAD_BLOCK(name, Source, is_bad_source)                      \
    void *__real___asan_##name(void *, Source, size_t);             \
    void *__wrap___asan_##name(void *to, Source from, size_t size) { \
        if (is_bad(to, size) || is_bad_source)                      \
            fail_in(__builtin_frame_address(0));                    \
        return __real___asan_##name(to, from, size);                \
    }
BAD_BLOCK(memcpy, const void *, is_bad(from, size))
BAD_BLOCK(memmove, const void *, is_bad(from, size))
BAD_BLOCK(memset, int, 0)

/* What the C library's interceptors and the allocator report. */
static void on_report(const char *report) {
    const char *frame = report;
    uint64_t fault = 0;
    for (int depth = 0; depth < 3 && (frame = strstr(frame + 1, " #")); depth++) {
        uintptr_t address = strtoull(strchr(frame + 1, ' '), NULL, 16);
        fault = is_own(address) ? mixed(fault, address) : fault;
    }
    note_fatal(fault);
}

void __ubsan_on_report(void) {
    const char *kind, *message, *file;
    unsigned line, column;
    char *address;
    if (mode == REPLAY || has_faulted)
        return;
    __ubsan_get_current_report_data(&kind, &message, &file, &line, &column, &address);
    uint64_t fault = mixed(mixed(0, line), column);
    while (*file)
        fault = mixed(fault, *file++);
    note("crash", fault);
}

static void on_signal(int number, siginfo_t *information, void *context) {
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
#ifdef __x86_64__
    uintptr_t address = machine->gregs[REG_RIP];
#else
    uintptr_t address = machine->pc;
#endif
    int is_stack_overflow = number == SIGSEGV && stack - (uintptr_t)information->si_addr < STACK_SIZE;
    note_fatal(mixed(number, is_stack_overflow || !is_own(address) ? is_stack_overflow : address));
    leave();
}

/* Functions that the link left undefined lead here. No harness is known to reach one. */
void fold_missing(void) {
    if (mode == REPLAY)
        _exit(0);
    fold_abandon_run();
    leave();
}

_Noreturn void __real_abort(void), __real_exit(int);
_Noreturn void __real___assert_fail(const char *, const char *, unsigned, const char *);

void __wrap_abort(void) {
    has_given_up = 1;
    if (fold_is_running)
        fail_in(__builtin_frame_address(0));
    __real_abort();
}

void __wrap___assert_fail(const char *test, const char *file, unsigned line, const char *function) {
    has_given_up = failing != 0;
    fail_in(__builtin_frame_address(0));
    __real___assert_fail(test, file, line, function);
}

void __real___ubsan_handle_builtin_unreachable(void *);

void __wrap___ubsan_handle_builtin_unreachable(void *place) {
    fail_in(__builtin_frame_address(0));
    __real___ubsan_handle_builtin_unreachable(place);
}

/* A library may give up by ending the program. That is no fault, and no leak. */
void __wrap_exit(int status) {
    if (fold_is_running && mode == REPLAY)
        _exit(0);
    fold_abandon_run();
    if (mode != REPLAY) /* a program may have registered its handlers once for each run */
        _exit(status);
    __real_exit(status);
}

/* A run that is left must not keep its locks. */
static pthread_mutex_t *locks[MOST_LOCKS];
static size_t lock_count;
int __real_pthread_mutex_lock(pthread_mutex_t *), __real_pthread_mutex_unlock(pthread_mutex_t *);

int __wrap_pthread_mutex_lock(pthread_mutex_t *lock) {
    if (fold_is_running && lock_count < MOST_LOCKS)
        locks[lock_count++] = lock;
    return __real_pthread_mutex_lock(lock);
}

int __wrap_pthread_mutex_unlock(pthread_mutex_t *lock) {
    for (size_t index = fold_is_running ? lock_count : 0; index--;)
        if (locks[index] == lock) {
            locks[index] = locks[--lock_count];
            break;
        }
    return __real_pthread_mutex_unlock(lock);
}

/* Input must never become a command, a signal or an address to connect to. */
#define REFUSE(name, result) long __wrap_##name(void) { errno = EPERM; return result; }
REFUSE(socket, -1) REFUSE(connect, -1) REFUSE(getaddrinfo, -1) REFUSE(gethostbyname, 0)
REFUSE(system, -1) REFUSE(popen, 0) REFUSE(kill, -1) REFUSE(posix_spawn, EPERM)
REFUSE(posix_spawnp, EPERM) REFUSE(execl, -1) REFUSE(execlp, -1) REFUSE(execle, -1)
REFUSE(execv, -1) REFUSE(execve, -1) REFUSE(execvp, -1) REFUSE(execvpe, -1)
REFUSE(fork, -1) REFUSE(vfork, -1) REFUSE(daemon, -1)

/* Nothing is worth waiting for. libFuzzer's own threads do wait. */
#define NO_WAIT(name)                                                \
    int __real_##name(long, long);                                   \
    int __wrap_##name(long time, long rest) {                        \
        if (fold_is_running && mode != REPLAY)                       \
            fold_on_wait();                                          \
        return fold_is_running ? 0 : __real_##name(time, rest);      \
    }
NO_WAIT(sleep) NO_WAIT(usleep) NO_WAIT(nanosleep)

/* Allocations that fail */

static uint32_t run_number;

/* A site is a chain of calls. Its first few visits in a run differ in what has been built by then. */
static int is_new_site(void *const *frame) {
    static struct { uint32_t run, visits, failed; } sites[MOST_SITES];
    uint64_t hash = 0;
    for (int depth = 0; depth < FRAMES && stack - (uintptr_t)frame < STACK_SIZE; depth++) {
        hash = mixed(hash, (uintptr_t)frame[1]);
        frame = frame[0];
    }
    __typeof__(*sites) *site = &sites[(hash >> 20) % MOST_SITES];
    site->visits = site->run == run_number ? site->visits + 1 : 1;
    site->run = run_number;
    return site->visits > site->failed && site->failed < MOST_VISITS && ++site->failed;
}

static int fails(void *const *frame) {
    if (!fold_is_running)
        return 0;
    allocations++;
    if (mode == STARVE && !failing && is_new_site(frame))
        failing = allocations;
    if (allocations != failing)
        return 0;
    if (mode == REPLAY) {
        fputs("Fold: this allocation is made to fail\n", stderr);
        __sanitizer_print_stack_trace();
    }
    errno = ENOMEM;
    return 1;
}

static void *given(void *block, size_t size) {
    if (fold_is_running && mode != REPLAY)
        fold_on_block(block, size);
    return block;
}

#define MAY_FAIL(name, parameters, arguments, size)                                            \
    void *__real_##name parameters;                                                            \
    void *__wrap_##name parameters {                                                           \
        return fails(__builtin_frame_address(0)) ? NULL : given(__real_##name arguments, size); \
    }
MAY_FAIL(malloc, (size_t size), (size), size)
MAY_FAIL(calloc, (size_t count, size_t size), (count, size), count * size)
MAY_FAIL(strdup, (const char *text), (text), 0)

void *__real_realloc(void *, size_t);

void *__wrap_realloc(void *block, size_t size) { /* with no size it releases, which cannot fail */
    return size && fails(__builtin_frame_address(0)) ? NULL : given(__real_realloc(block, size), size);
}

/* Leaks. LeakSanitizer is too slow for every input, so it judges only those that are noted here. */

static const volatile void *blocks[MOST_BLOCKS];
static size_t block_count;

static void on_allocation(const volatile void *block, size_t size) {
    if (fold_is_running && block_count < MOST_BLOCKS)
        blocks[block_count++] = block;
}

static void on_release(const volatile void *block) {
    for (size_t index = fold_is_running ? block_count : 0; index--;)
        if (blocks[index] == block) {
            blocks[index] = blocks[--block_count];
            return;
        }
}

/* A block that another one points to is lost only through that one. */
__attribute__((no_sanitize("address"))) static int is_held(size_t index) {
    for (size_t other = 0; other < block_count; other++) {
        const volatile void *const *words = (const volatile void *const *)blocks[other];
        size_t count = __sanitizer_get_ownership(blocks[other])
                           ? __sanitizer_get_allocated_size(blocks[other]) / sizeof *words
                           : 0;
        for (size_t at = 0; other != index && at < count && at < 64; at++)
            if (words[at] == blocks[index])
                return 1;
    }
    return 0;
}

static void note_blocks_left(void) {
    for (size_t index = 0; index < block_count; index++) {
        void *frames[FRAMES];
        int thread;
        size_t count = __asan_get_alloc_stack((void *)blocks[index], frames, FRAMES, &thread);
        uint64_t fault = 0;
        while (count--)
            fault = is_own((uintptr_t)frames[count]) ? mixed(fault, (uintptr_t)frames[count]) : fault;
        if (index == 0 || (block_count < 256 && !is_held(index)))
            note("leak", fault);
    }
}

/* Runs */

static int run(const uint8_t *data, size_t size) {
    size_t extra = sizeof TRAILER + sizeof failing;
    uint8_t *volatile shorter = NULL;
    input = data;
    input_size = size;
    run_number++;
    has_faulted = has_given_up = block_count = lock_count = allocations = failing = 0;
    if (size > extra && !memcmp(data + size - extra, TRAILER, sizeof TRAILER)) {
        if (mode == STARVE)
            return 0;
        memcpy(&failing, data + size - sizeof failing, sizeof failing);
        shorter = memcpy(malloc(size - extra), data, size - extra);
    }
    if (mode != REPLAY)
        fold_before_run();
    if (!sigsetjmp(end_of_run, 0)) {
        fold_is_running = 1;
        chosen(shorter ? shorter : data, shorter ? size - extra : size);
    }
    fold_is_running = 0;
    free(shorter);
    while (has_faulted && lock_count)
        __real_pthread_mutex_unlock(locks[--lock_count]);
    if (!has_faulted && !fold_is_program)
        note_blocks_left();
    int is_kept = !has_faulted || has_given_up; /* some libraries give up on every bad input */
    if (mode != REPLAY)
        fold_after_run(data, size, is_kept, has_faulted);
    return is_kept ? 0 : -1; /* which keeps the input out of the corpus */
}

pid_t __real_fork(void);

static int has_wanted_fault(const uint8_t *data, size_t size) {
    int status = 0;
    pid_t child = __real_fork();
    if (child == 0) {
        signal(SIGALRM, SIG_DFL);
        alarm(1);
        run(memcpy(malloc(size), data, size), size);
        _exit(0);
    }
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {}
    return WIFEXITED(status) && WEXITSTATUS(status) == SAME_FAULT;
}

/* Cuts out ever smaller stretches. */
static _Noreturn void shrink(const uint8_t *data, size_t size) {
    uint8_t *best = memcpy(malloc(size), data, size), *shorter = malloc(size);
    for (size_t step = size / 2; step; step /= 2)
        for (size_t at = 0; at + step <= size && step < size && milliseconds() < deadline;) {
            memcpy(shorter, best, at);
            memcpy(shorter + at, best + at + step, size - at - step);
            if (has_wanted_fault(shorter, size - step))
                memcpy(best, shorter, size -= step);
            else
                at += step;
        }
    save("shrunk", best, size);
    _exit(0);
}

static void catch_faults(void) {
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    int numbers[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
    for (size_t index = 0; index < sizeof numbers / sizeof *numbers; index++)
        sigaction(numbers[index], &action, NULL);
    __asan_set_error_report_callback(on_report);
    if (mode != FUZZ)
        __sanitizer_install_malloc_and_free_hooks(on_allocation, on_release);
}

static const char *setting(const char *name) { return getenv(name) ? getenv(name) : "0"; }

int LLVMFuzzerInitialize(int *count, char ***arguments) {
    int number = atoi(setting("FOLD_HARNESS"));
    const char *name = setting("FOLD_MODE");
    mode = !strcmp(name, "fuzz") ? FUZZ : !strcmp(name, "survey") ? SURVEY
           : !strcmp(name, "starve") ? STARVE : !strcmp(name, "shrink") ? SHRINK : REPLAY;
    wanted_fault = strtoull(setting("FOLD_FAULT"), NULL, 16);
    stack = (uintptr_t)__builtin_frame_address(0);
    home = open(".", O_RDONLY | O_DIRECTORY);
    chosen = fold_harnesses[number];
    if (fold_set_ups[number])
        fold_set_ups[number](count, arguments);
    if (mode != REPLAY) {
        fold_start_search(mode == FUZZ);
        catch_faults();
    }
    return 0;
}

void fold_start_clock(void) { deadline = milliseconds() + atol(setting("FOLD_MILLISECONDS")); }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static unsigned long runs;
    if (runs++ < 2) { /* the corpus is read between the first two */
        fold_start_clock();
        deadline += mode == FUZZ ? LOADING_MILLISECONDS : 0; /* the first mutation starts it again */
    }
    if (mode == SHRINK && size)
        shrink(data, size);
    if (mode != REPLAY && milliseconds() >= deadline)
        _exit(0);
    int result = run(data, size);
    while (mode == STARVE && failing && milliseconds() < deadline)
        run(data, size);
    return result;
}
