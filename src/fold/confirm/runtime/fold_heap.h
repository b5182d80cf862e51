/* Part of fold_runtime.c: failing allocations, and the search for what a run has lost.

   LeakSanitizer would not do: it misses streams and descriptors, takes stale stack words for
   pointers, and cannot tell which of a harness's blocks a failed `realloc` has lost. */

enum { MOST_BLOCKS = 1 << 15, MOST_KEPT = 1 << 12, MOST_HANDLES = 64 };

struct block {
    char *start;
    size_t size;
    char is_harness_made, is_owed, is_reached, was_held; /* owed: the project has to release it */
    struct stack stack;
    uint64_t digest_when_lent;
};

/* A stream or a descriptor. Closing is put off, so that a second close is noticed. */
struct handle {
    FILE *stream;
    int descriptor;
    char is_closed, is_reached;
    struct stack stack;
};

static struct block *blocks;
static size_t block_count, kept_count, handle_count;
static uintptr_t kept[MOST_KEPT];
static struct handle handles[MOST_HANDLES];
static int watches_leaks, watches_held_blocks, has_lost_track;

/* The project's variables lie between these and the ends of their sections. */
extern char _edata[], _end[];
static uintptr_t data_marker = 1;
__asm__(".pushsection .bss, 1\n" /* a subsection, to come after this file's own */
        ".balign 8\nfold_bss_marker: .zero 8\n.popsection");
extern char fold_bss_marker[] __attribute__((visibility("hidden")));

static struct block *block_at(const volatile void *start) {
    for (size_t index = block_count; start && index--;)
        if (blocks[index].start == start)
            return &blocks[index];
    return NULL;
}

static void *early_blocks[MOST_KEPT]; /* those of the constructors of globals */
static size_t early_count;

static void *owed(void *start) {
    if (!input && early_count < MOST_KEPT)
        early_blocks[early_count++] = start;
    struct block *block = is_running && watches_leaks ? block_at(start) : NULL;
    if (block) {
        block->is_owed = 1;
        block->stack = current_stack();
    }
    return start;
}

#define ALLOCATE(call) return fails(&failing_allocations, ENOMEM) ? NULL : owed(call)

WRAP(void *, malloc, (size_t size)) { ALLOCATE(__real_malloc(size)); }
WRAP(void *, calloc, (size_t count, size_t size)) { ALLOCATE(__real_calloc(count, size)); }
WRAP(void *, aligned_alloc, (size_t to, size_t size)) { ALLOCATE(__real_aligned_alloc(to, size)); }
WRAP(void *, strdup, (const char *text)) { ALLOCATE(__real_strdup(text)); }
WRAP(void *, strndup, (const char *text, size_t most)) { ALLOCATE(__real_strndup(text, most)); }
WRAP(void *, wcsdup, (const void *text)) { ALLOCATE(__real_wcsdup(text)); }

WRAP(void *, realloc, (void *old, size_t size)) {
    if (!fails(&failing_allocations, ENOMEM))
        return owed(__real_realloc(old, size));
    owed(old); /* whoever allocated it, this caller still has to release it */
    return NULL;
}

WRAP(void *, reallocarray, (void *old, size_t count, size_t size)) {
    return size && count > SIZE_MAX / size ? NULL : __wrap_realloc(old, count * size);
}

WRAP(int, posix_memalign, (void **result, size_t to, size_t size)) {
    int error = fails(&failing_allocations, ENOMEM) ? ENOMEM : __real_posix_memalign(result, to, size);
    if (!error)
        owed(*result);
    return error;
}

/* `new` and `new[]`, and their forms that return null. */
WRAP(void *, _Znwm, (size_t size)) { return owed(__real__Znwm(size)); }
WRAP(void *, _Znam, (size_t size)) { return owed(__real__Znam(size)); }
WRAP(void *, _ZnwmRKSt9nothrow_t, (size_t size, void *tag)) {
    ALLOCATE(__real__ZnwmRKSt9nothrow_t(size, tag));
}
WRAP(void *, _ZnamRKSt9nothrow_t, (size_t size, void *tag)) {
    ALLOCATE(__real__ZnamRKSt9nothrow_t(size, tag));
}

void *fold_object(size_t size) {
    void *start = __real_calloc(size, 1);
    struct block *block = block_at(start);
    if (!start)
        leave();
    if (block)
        block->is_harness_made = 1;
#ifndef FOLD_PLAIN
    if (!size && __asan_poison_memory_region) /* which gives an empty block one byte */
        __asan_poison_memory_region(start, 1);
#endif
    return start;
}

void *fold_room(size_t size) { return fold_object(size + SPARE_ROOM); }

void fold_watch_leaks(void) { watches_leaks = 1; }

void fold_keep(const void *value, size_t size) {
    size_t words = (size + sizeof *kept - 1) / sizeof *kept;
    if (!watches_leaks || !words)
        return;
    has_lost_track |= kept_count + words > MOST_KEPT;
    if (!has_lost_track) {
        kept[kept_count + words - 1] = 0;
        memcpy(kept + kept_count, value, size);
        kept_count += words;
    }
}

static void mark_as_set(const void *block, size_t size) {
#ifndef FOLD_PLAIN
    if (block && __msan_unpoison)
        __msan_unpoison(block, size);
#endif
}

static uint64_t digest_of(const struct block *block) {
    uint64_t digest = 0;
    for (size_t at = 0; at < block->size; at++)
        digest = digest * 31 + block->start[at];
    return digest << 1 | 1;
}

void fold_hand_over(const void *block, size_t size) {
    fold_keep(&block, sizeof block);
    mark_as_set(block, size);
}

void fold_lend(const void *start, size_t size) {
    struct block *block = watches_leaks ? block_at(start) : NULL;
    if (block && block->is_owed)
        block->digest_when_lent = digest_of(block);
    else
        fold_hand_over(start, size);
}

static void forget_blocks(void) {
    size_t count = block_count;
    block_count = kept_count = watches_held_blocks = 0;
    for (size_t index = 0; index < count; index++)
        if (blocks[index].is_harness_made && !has_lost_track)
            free(blocks[index].start);
    has_lost_track = 0;
}

#ifdef FOLD_PLAIN
static void report_leaks(void) {}
void fold_watch_held_blocks(void) {}
#else
int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void *, size_t),
                                              void (*)(const volatile void *));

static void on_allocation(const volatile void *start, size_t size) {
    if (!is_running)
        return;
    has_lost_track |= block_count == MOST_BLOCKS;
    if (!has_lost_track)
        blocks[block_count++] = (struct block){(char *)start, size};
}

static void on_release(const volatile void *start) {
    struct block *block = is_running ? block_at(start) : NULL;
    if (block)
        *block = blocks[--block_count];
}

static void start_tracking(void) {
    blocks = mmap(NULL, MOST_BLOCKS * sizeof *blocks, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    __sanitizer_install_malloc_and_free_hooks(on_allocation, on_release);
}

int __sanitizer_get_ownership(const volatile void *block);
size_t __sanitizer_get_allocated_size(const volatile void *block);

/* MemorySanitizer does not see what the C++ library writes, and takes the globals that it has
   constructed for unset. So reports count only from here on, and all that exists is set. */
static void forgive_start_up(void) {
    if (!__msan_set_keep_going)
        return;
    __msan_unpoison(&data_marker, _end - (char *)&data_marker);
    for (size_t index = 0; index < early_count; index++)
        if (__sanitizer_get_ownership(early_blocks[index]))
            __msan_unpoison(early_blocks[index], __sanitizer_get_allocated_size(early_blocks[index]));
    __msan_set_keep_going(0);
}

static int by_address(const void *first, const void *second) {
    const struct block *a = first, *b = second;
    return (a->start > b->start) - (a->start < b->start);
}

static int holds(const void *address, const void *candidate) {
    const struct block *block = candidate;
    return (const char *)address < block->start ? -1 : (const char *)address > block->start + block->size;
}

enum { STRIDE = 8 * sizeof(long) };

/* Most of what a harness makes is zeros. */
static int is_zero(const char *at) {
    const long *words = (const long *)at;
    return !(words[0] | words[1] | words[2] | words[3] | words[4] | words[5] | words[6] | words[7]);
}

static void reach_from(const char *start, const char *end) {
    for (const char *at = start; at + sizeof(int) <= end; at += sizeof(int)) {
        while (at + STRIDE < end && is_zero(at))
            at += STRIDE;
        if (at + sizeof(int) > end)
            break;
        int is_word = (uintptr_t)at % sizeof(void *) == 0 && at + sizeof(void *) <= end;
        char *word = is_word ? *(char *const *)at : NULL;
        for (struct handle *handle = handles; handle < handles + handle_count; handle++)
            handle->is_reached |= handle->stream ? word == (char *)handle->stream
                                                 : *(const int *)at == handle->descriptor;
        struct block *block = word ? bsearch(word, blocks, block_count, sizeof *blocks, holds) : NULL;
        if (block && !block->is_reached) {
            block->is_reached = 1;
            reach_from(block->start, block->start + block->size);
        }
    }
}

static int reach_from_thread_variables(struct dl_phdr_info *module, size_t size, void *unused) {
    for (int index = 0; index < module->dlpi_phnum; index++)
        if (module->dlpi_phdr[index].p_type == PT_TLS && module->dlpi_tls_data)
            reach_from(module->dlpi_tls_data,
                       (char *)module->dlpi_tls_data + module->dlpi_phdr[index].p_memsz);
    return 1; /* the program comes first, and is the only module that matters */
}

static void mark_reached(void) {
    for (struct block *block = blocks; block < blocks + block_count; block++)
        if (block->digest_when_lent && block->digest_when_lent == digest_of(block))
            fold_keep(&block->start, sizeof block->start);
    qsort(blocks, block_count, sizeof *blocks, by_address);
    reach_from((char *)kept, (char *)(kept + kept_count));
    reach_from((char *)&data_marker, _edata);
    reach_from(fold_bss_marker, _end);
    dl_iterate_phdr(reach_from_thread_variables, NULL);
}

void fold_watch_held_blocks(void) {
    is_running = 0; /* sorting may allocate */
    mark_reached();
    for (struct block *block = blocks; block < blocks + block_count; block++) {
        block->was_held = block->is_reached;
        block->is_reached = 0;
    }
    is_running = watches_held_blocks = 1;
}

static void report_leaks(void) {
    int may_be_lost = handle_count;
    for (const struct block *block = blocks; block < blocks + block_count; block++)
        may_be_lost |= block->is_owed;
    if (!watches_leaks || has_lost_track || !may_be_lost)
        return;
    mark_reached();
    const char *detail = watches_held_blocks ? "the second call has lost the block from this call"
                                             : "nothing points to the block from this call";
    int reports = 0;
    for (struct block *block = blocks; block < blocks + block_count && reports < 64; block++)
        if (block->is_owed && !block->is_reached && block->was_held == watches_held_blocks && ++reports)
            report("leak", detail, block->stack);
    for (struct handle *handle = handles; handle < handles + handle_count; handle++)
        if (!handle->is_closed && !handle->is_reached)
            report("leak", "what this call opened is lost and still open", handle->stack);
}
#endif
