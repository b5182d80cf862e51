/* Sees what the code compares. It counts the work of a run, logs operands for a study, and repairs
   checksums that a mutation has broken. libFuzzer's slower hooks run only with KEEPS_HOOKS. */

#ifdef KEEPS_HOOKS /* they go by their return address, which a tail call leaves as it is */
#define PASS_ON(name, ...) \
    __typeof__(__wrap_##name) __real_##name; \
    __attribute__((musttail)) return __real_##name(__VA_ARGS__)
#else
#define PASS_ON(name, ...)
#endif

enum { MOST_LOGGED = 4096, MOST_AT_SITE = 12, LONGEST_OPERAND = 32, MOST_REPAIRS = 6 };

struct comparison {
    enum { NUMBERS, CONSTANT, CASES, BLOCKS, TEXTS } kind;
    uint16_t site;
    uint8_t width;
    uint64_t values[2]; /* a constant, or the table of a switch, comes first */
    uint8_t sizes[2], operands[2][LONGEST_OPERAND];
};

static struct comparison logged[MOST_LOGGED], mismatch;
static size_t logged_count;
static int is_logging;
static uint8_t is_logged[SITES], visits[SITES];

static void start_logging(void) {
    memset(is_logged, 0, sizeof is_logged);
    memset(visits, 0, sizeof visits);
    logged_count = 0;
    is_logging = 1;
}

static void log_once(const struct comparison *it) {
    uint8_t *mark = &is_logged[hashed(hashed(it->site, it->values[0]), it->values[1]) % SITES];
    if (fold_is_running && !*mark && logged_count < MOST_LOGGED && visits[it->site] < MOST_AT_SITE) {
        *mark = 1;
        visits[it->site]++;
        logged[logged_count++] = *it;
    }
}

#define SITE ((uint16_t)((uintptr_t)__builtin_return_address(0) >> 2))

static __attribute__((noinline)) void note_numbers(int kind, uint16_t site, int width, uint64_t one,
                                                   uint64_t other) {
    if (work > work_limit)
        fold_abandon_run();
    struct comparison it = {kind, site, width, {one, other}};
    if (is_logging)
        log_once(&it);
    else if (kind == NUMBERS && !mismatch.width)
        mismatch = it;
}

#define HOOK(name, kind, width, Number)                                                        \
    void __wrap___sanitizer_cov_trace_##name##width(Number one, Number other) {                \
        int is_broken = kind == NUMBERS && width >= 4 && one != other && state &&              \
                        state->is_checksum[SITE];                                              \
        if (++work > work_limit || is_logging || is_broken)                                    \
            note_numbers(kind, SITE, width, one, other);                                       \
        PASS_ON(__sanitizer_cov_trace_##name##width, one, other);                              \
    }
#define HOOKS(width, Number) HOOK(cmp, NUMBERS, width, Number) HOOK(const_cmp, CONSTANT, width, Number)
HOOKS(1, uint8_t) HOOKS(2, uint16_t) HOOKS(4, uint32_t) HOOKS(8, uint64_t)

/* The table holds the number of cases, their bits, and their values. */
void __wrap___sanitizer_cov_trace_switch(uint64_t value, uint64_t *table) {
    if (++work > work_limit || is_logging)
        note_numbers(CASES, SITE, table[1] / 8, (uintptr_t)table, value);
    PASS_ON(__sanitizer_cov_trace_switch, value, table);
}

/* The length of a keyword of the code's, since C++ compares only as much of it as the input has. */
static size_t keyword_length(const uint8_t *text) {
    size_t size = 0;
    while (text >= etext && text < _edata && size < LONGEST_OPERAND && isprint(text[size]))
        size++;
    return size && !text[size] ? size : 0;
}

/* By hand, since a library call would have the sanitizer report an overrun from here. */
__attribute__((no_builtin)) static void log_operands(int kind, void *caller, const void *one,
                                                     const void *other, size_t most) {
    if (!is_logging || !fold_is_running)
        return;
    struct comparison it = {kind, (uintptr_t)caller >> 2};
    const uint8_t *sides[] = {one, other};
    for (int side = 0; side < 2; side++) {
        size_t size = 0, keyword = keyword_length(sides[side]);
        size_t limit = keyword > most ? keyword : least(most, LONGEST_OPERAND);
        for (; size < limit && (kind == BLOCKS || sides[side][size]); size++)
            it.operands[side][size] = sides[side][size];
        it.sizes[side] = size;
        it.values[side] = hash_of(it.operands[side], size);
        it.site += keyword ? it.values[side] : 0; /* one call may go through a table of them */
    }
    log_once(&it);
}

/* The sanitizer calls these, also for what the C++ library compares. */
#define BOUNDED(name, kind)                                                                       \
    void __wrap___sanitizer_weak_hook_##name(void *at, void *one, void *other, size_t size,       \
                                             int result) {                                        \
        log_operands(kind, at, one, other, size);                                                 \
        PASS_ON(__sanitizer_weak_hook_##name, at, one, other, size, result);                      \
    }
#define WHOLE(name)                                                                               \
    void __wrap___sanitizer_weak_hook_##name(void *at, void *one, void *other, long result) {     \
        log_operands(TEXTS, at, one, other, SIZE_MAX);                                            \
        PASS_ON(__sanitizer_weak_hook_##name, at, one, other, result);                            \
    }
BOUNDED(memcmp, BLOCKS) BOUNDED(strncmp, TEXTS) BOUNDED(strncasecmp, TEXTS)
WHOLE(strcmp) WHOLE(strcasecmp) WHOLE(strstr)

/* Checksums */

static uint8_t *find_number(struct bytes input, uint64_t value, int is_big_endian) {
    uint8_t spelt[4];
    put_number(spelt, value, sizeof spelt, is_big_endian);
    return value >> 32 ? NULL : memmem(input.data, input.size, spelt, sizeof spelt);
}

/* A site that has compared nothing but equal numbers, which look random and stand in the input. */
static void find_checksums(struct bytes input) {
    for (int pass = 0; pass < 2; pass++)
        for (const struct comparison *it = logged; it < logged + logged_count; it++) {
            uint64_t value = it->values[0];
            if (it->kind != NUMBERS || it->width < 4)
                continue;
            if (pass == 1 && value != it->values[1] && visits[it->site] > 1)
                state->is_checksum[it->site] = 0;
            if (pass == 0 && value == it->values[1] && value >> 20 && value & 0x80808080 &&
                value < 0xfff00000 && (find_number(input, value, 0) || find_number(input, value, 1)))
                state->is_checksum[it->site] = 1;
        }
}

static struct bytes repaired;

static void keep_for_repair(struct bytes input, int was_repaired) {
    static int repairs; /* in a row */
    repairs = was_repaired ? repairs + 1 : 0;
    repaired.size = 0;
    for (int way = 0; mismatch.width && repairs < MOST_REPAIRS && way < 4 && !repaired.size; way++) {
        uint64_t stored = mismatch.values[way / 2], computed = mismatch.values[1 - way / 2];
        uint8_t *place = find_number(input, stored, way % 2);
        if (place) {
            repaired = (struct bytes){realloc(repaired.data, input.size), input.size};
            memcpy(repaired.data, input.data, input.size);
            put_number(repaired.data + (place - input.data), computed, 4, way % 2);
        }
    }
}

static int needs_repair(void) { return repaired.size != 0; }

static void repair(struct bytes *input) {
    splice_in(input, 0, input->size, repaired.data, repaired.size);
}
