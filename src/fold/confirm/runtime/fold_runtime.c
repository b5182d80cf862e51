/* Runs a harness on one input after another. Link it before the project's objects, with
   `--wrap` for each function that has a WRAP below.

   FOLD_STANDALONE adds a `main` that runs one file. FOLD_PLAIN is for builds without a sanitizer,
   which only look for inputs. FOLD_KLEE and FOLD_SYMCC give the size of a symbolic input. */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include "fold_runtime.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <ucontext.h>
#include <unistd.h>
#include <wchar.h>

#ifdef FOLD_KLEE
#define REAL(name) __asm__(#name)
#else
#define REAL(name) __attribute__((weak))
#endif
#define WRAP(result, name, parameters) \
    result __real_##name parameters REAL(name); \
    result __wrap_##name parameters

#ifdef FOLD_PLAIN
#define PER_THREAD
#else
#define PER_THREAD __thread
void __sanitizer_symbolize_pc(void *pc, const char *format, char *text, size_t room);
void __sanitizer_report_error_summary(const char *text);
void __asan_poison_memory_region(const volatile void *block, size_t size) __attribute__((weak));
void __msan_unpoison(const volatile void *block, size_t size) __attribute__((weak));
void __msan_set_keep_going(int keeps_going) __attribute__((weak));
void __ubsan_get_current_report_data(const char **kind, const char **message, const char **file,
                                     unsigned *line, unsigned *column, char **address)
    __attribute__((weak));
#endif

enum { DEEPEST_STACK = 16, SPARE_ROOM = 4096, LARGEST_INPUT = 1 << 22, GUARD_SIZE = 1 << 16 };
enum { NAME_SIZE = 32 };
enum { ABANDONED = 1, JUMPED }; /* how a run ends early */

struct stack { void *calls[DEEPEST_STACK]; };

/* Variables that the link left undefined are put here, where any access faults. */
char fold_unbuilt[GUARD_SIZE] __attribute__((aligned(GUARD_SIZE)));

#if defined FOLD_STANDALONE || defined FOLD_PLAIN
#define is_searching 0
#else
#define is_searching (crash_file != NULL)
#endif
/* Of fields.c, which is linked with libFuzzer. */
__attribute__((weak)) void fold_note_field(size_t at, size_t size), fold_before_run(void),
    fold_after_run(const uint8_t *data, size_t size, size_t stream_start);

#define is_running fold_is_running
PER_THREAD int is_running; /* the fuzzer's own calls pass through the wrappers too */
static const uint8_t *input;
static size_t input_size;
static void *outermost_frame;
static jmp_buf end_of_run;
static int has_failed, marks_cut_offs;
static unsigned first_fatal_line, last_fatal_line, answers;
static const char *known_faults, *crash_file;

/* No instrumented code has written the links between frames. */
#ifdef __clang__
__attribute__((no_sanitize("memory")))
#endif
static struct stack current_stack(void) {
    struct stack stack = {{0}};
#ifndef FOLD_PLAIN
    void **frame = __builtin_frame_address(0);
    for (int depth = 0; depth < DEEPEST_STACK; depth++) {
        void **outer = frame[0];
        stack.calls[depth] = frame[1];
        if (outer <= frame || (void *)outer >= outermost_frame || (uintptr_t)outer % sizeof outer)
            break;
        frame = outer;
    }
#endif
    return stack;
}

static void say(const char *text) {
#ifndef FOLD_PLAIN
    __sanitizer_report_error_summary(text);
#endif
}

/* Names a fault by its innermost calls. One that FOLD_KNOWN lists has been judged, and is passed. */
static int is_known(const struct stack *stack, int calls, char name[NAME_SIZE]) {
    unsigned long hash = 0;
    for (int depth = 0; depth < calls; depth++)
        hash = hash * 1000003 + ((uintptr_t)stack->calls[depth] >> 32 ? 0 : (uintptr_t)stack->calls[depth]);
    snprintf(name, NAME_SIZE, "[%016lx]", hash);
    return known_faults && strstr(known_faults, name);
}

/* In the sanitizers' own format. */
static void report(const char *kind, const char *detail, struct stack stack) {
#ifndef FOLD_PLAIN
    char line[1024], name[NAME_SIZE], place[900] = "";
    if (is_known(&stack, DEEPEST_STACK, name))
        return;
    int was_running = is_running;
    is_running = 0;
    snprintf(line, sizeof line, "==0==ERROR: Fold: %s %s %s", kind, name, detail);
    say(line);
    for (int depth = 0; depth < DEEPEST_STACK && stack.calls[depth]; depth++) {
        __sanitizer_symbolize_pc(stack.calls[depth], "%f %s:%l", place, sizeof place);
        snprintf(line, sizeof line, "    #%d %p in %s", depth, stack.calls[depth], place);
        say(line);
    }
    say("");
    is_running = was_running;
#endif
    has_failed = 1;
}

#ifndef FOLD_KLEE
_Noreturn void __real_longjmp(jmp_buf, int);
#endif

static _Noreturn void end_run(int how) {
#ifdef FOLD_KLEE
    _Noreturn void klee_silent_exit(int);
    if (has_failed)
        abort();
    klee_silent_exit(0);
#else
    __real_longjmp(end_of_run, how);
#endif
}

static _Noreturn void leave(void) { end_run(ABANDONED); }

void fold_leave_entry(void) { end_run(JUMPED); }

void fold_abandon_run(void) {
    if (is_running)
        leave();
}

/* Functions that the link left undefined lead here. */
void fold_missing(void) {
    if (!outermost_frame) /* as the program starts or exits, there is no run to end */
        return;
    report("missing-function", "a function that no scanned unit defines is called", current_stack());
    leave();
}

#include "fold_passing.h"

unsigned fold_answers(void) { return ++answers; }

static uint8_t byte_at(size_t at) { return at < input_size ? input[at] : 0; }

uint64_t fold_number(size_t at, size_t size) {
    uint64_t value = 0;
    if (is_searching)
        fold_note_field(at, size);
    while (size--)
        value = value << 8 | byte_at(at + size);
    return value;
}

double fold_real(size_t at) {
    union { uint64_t bits; double value; } both = {fold_number(at, 8)};
    return both.value;
}

size_t fold_length(size_t at, size_t longest) { return fold_number(at, 4) % (longest + 1); }

void *fold_fill(void *block, size_t size, size_t at) {
    if (is_searching)
        fold_note_field(at, 4 + FOLD_PATTERN_SIZE);
    for (size_t index = 0; index < size; index++)
        ((uint8_t *)block)[index] = byte_at(at + 4 + index % FOLD_PATTERN_SIZE);
    return block;
}

void *fold_cut_off(void) { return marks_cut_offs ? fold_unbuilt + GUARD_SIZE / 2 : NULL; }

struct failures { uint32_t chosen; unsigned calls; };
static struct failures failing_allocations, failing_calls;

void fold_fail_allocations(uint32_t calls) { failing_allocations.chosen = calls; }
void fold_fail_calls(uint32_t calls) { failing_calls.chosen = calls; }

static int fails(struct failures *plan, int error) {
    if (!is_running)
        return 0;
    unsigned turn = plan->calls < 31 ? plan->calls++ : 31;
    if (!(plan->chosen >> turn & 1))
        return 0;
    errno = error;
    return 1;
}

#include "fold_heap.h"
#include "fold_world.h"

static size_t string_size(size_t at, size_t longest) {
    size_t length = fold_length(at, longest);
#ifdef FOLD_KLEE
    for (size_t concrete = 0; concrete < length; concrete++) /* one state for each length */
        if (concrete + 1 == length)
            return concrete + 2;
    return 1;
#endif
    return length + 1;
}

char *fold_string(size_t at, size_t longest) {
    size_t size = string_size(at, longest);
    return fold_fill(fold_object(size), size - 1, at);
}

char *fold_string_with_room(size_t at, size_t longest) {
    size_t size = string_size(at, longest);
    return fold_fill(fold_room(size), size - 1, at);
}

size_t fold_rest_size(size_t cut_at) {
    size_t start = stream_start + fold_number(cut_at, 1);
    return start < input_size ? input_size - start : 0;
}

void *fold_rest(void *block, size_t size) { return memcpy(block, input + stream_start, size); }

static size_t position; /* of readers in the stream */

void fold_seek(size_t to) { position = to; }

size_t fold_read(void *room, size_t size, size_t count) {
    size_t whole = has_stream && stream_start < input_size ? input_size - stream_start : 0;
    size_t left = size && position < whole ? (whole - position) / size : 0;
    if (!left && size * count <= GUARD_SIZE) /* the caller may take a count of 0 for success */
        mark_as_set(room, size * count);
    count = count < left ? count : left;
    if (count && room)
        memcpy(room, input + stream_start + position, count * size);
    position += count * size;
    return count;
}

void fold_put_number(void *place, size_t size, uint64_t value) {
    if (place && value)
        memcpy(place, &value, size < sizeof value ? size : sizeof value);
}

/* The sanitizer judges the access, so a number that only looks like a pointer does no harm. */
void fold_use_result(const void *result, size_t size) {
    uintptr_t page = sysconf(_SC_PAGESIZE);
    for (size_t at = 0; at + sizeof(void *) <= size; at += sizeof(void *)) {
        char *pointer, copy;
        volatile size_t one = 1;
        memcpy(&pointer, (const char *)result + at, sizeof pointer);
        if (msync((void *)((uintptr_t)pointer / page * page), page, MS_ASYNC) == 0)
            memmove(&copy, pointer, one);
    }
}

void fold_stop_at_lines(unsigned first, unsigned last) {
    first_fatal_line = first;
    last_fatal_line = last;
}

#ifndef FOLD_PLAIN
void __ubsan_on_report(void) {
    const char *kind, *message, *file;
    unsigned line, column;
    char *address;
    __ubsan_get_current_report_data(&kind, &message, &file, &line, &column, &address);
    has_failed |= first_fatal_line <= line && line <= last_fatal_line;
}

const char *__asan_default_options(void) {
    return "detect_leaks=0:detect_stack_use_after_return=1:allocator_may_return_null=1:"
           "handle_abort=1:handle_sigill=1:detect_odr_violation=0";
}
const char *__msan_default_options(void) {
    return "allocator_may_return_null=1:handle_abort=1:halt_on_error=0";
}
const char *__ubsan_default_options(void) { return "print_stacktrace=1"; }
#endif

static void start_once(void) {
    static int has_started;
    if (has_started++)
        return;
#ifndef FOLD_PLAIN
    char line[64];
    known_faults = __real_getenv("FOLD_KNOWN");
    crash_file = __real_getenv("FOLD_CRASH_FILE");
    marks_cut_offs = __real_getenv("FOLD_MARK_CUT_OFFS") != NULL;
    mprotect(fold_unbuilt, GUARD_SIZE, PROT_NONE);
    snprintf(line, sizeof line, "Fold: unbuilt memory is at %p", (void *)fold_unbuilt);
    if (known_faults)
        say(line);
    start_tracking();
    forgive_start_up();
    if (crash_file)
        pass_known_signals();
#endif
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0)
        return 0;
    start_once();
    /* The last run is cleaned up only now, so that cleaning never bears on a single run. */
    forget_blocks();
    forget_world();
    input = data;
    input_size = size;
    has_failed = answers = position = 0;
    failing_allocations = failing_calls = (struct failures){0, 0};
    if (is_searching)
        fold_before_run();
    int how = 0;
#ifndef FOLD_KLEE
    outermost_frame = __builtin_frame_address(0);
    how = setjmp(end_of_run);
#endif
    if (!how) {
        is_running = 1;
        fold_harness();
    }
    is_running = 0;
    if (is_searching)
        fold_after_run(data, size, stream_start);
    if (how != ABANDONED)
        report_leaks();
    outermost_frame = NULL;
    if (has_failed) {
        say("Fold: the run ends here");
        abort();
    }
    return 0;
}

#ifdef FOLD_KLEE
void klee_make_symbolic(void *address, size_t size, const char *name);

int main(void) {
    static uint8_t data[FOLD_KLEE];
    klee_make_symbolic(data, sizeof data, "input");
    return LLVMFuzzerTestOneInput(data, sizeof data);
}
#elif defined FOLD_SYMCC
/* What is read from standard input is symbolic: the fields here, and the stream later. */
int main(void) {
    uint8_t *data = __real_malloc(LARGEST_INPUT);
    ssize_t size = pread(STDIN_FILENO, data, LARGEST_INPUT, 0);
    setvbuf(stdin, NULL, _IONBF, 0);
    for (ssize_t at = 0; at < size && at < FOLD_SYMCC; at++)
        data[at] = getc(stdin);
    return LLVMFuzzerTestOneInput(data, size);
}
#elif defined FOLD_STANDALONE
int main(int count, char **arguments) {
    int file = count == 2 ? __real_open(arguments[1], O_RDONLY) : -1;
    uint8_t *data = __real_malloc(LARGEST_INPUT);
    ssize_t size = file < 0 ? -1 : __real_read(file, data, LARGEST_INPUT);
    if (size < 0) {
        fputs("give the file that holds the input\n", stderr);
        return 2;
    }
    return LLVMFuzzerTestOneInput(data, size);
}
#endif
