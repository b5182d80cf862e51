/* Finds where an input holds what the code compares, and puts there what it is compared with.

   This is the input-to-state correspondence of Aschermann et al., "Redqueen". The input is first
   padded and coloured: as many bytes as the path allows are made random, so that each value has few
   places that it can come from. A comparison that has often been tried is tried ever more rarely. */
#include "inputs.h"

#include "comparisons.h"

enum { MOST_WAITING = 512, MOST_RANGES = 128, MOST_PATCHES = 2048, MOST_PLACES = 3 };
enum { SMALL = 4096, PADDING = 64, MOST_STEPS = 256, CUTS = 24, MOST_STARTS = 3 };

struct patch {
    uint32_t at, cut, added; /* what is added beyond `bytes` is random */
    uint8_t bytes[LONGEST_OPERAND];
};

static enum { IDLE, TRACING, PADDED, COLOURING, LOGGING, PATCHING } stage;
static struct bytes waiting[MOST_WAITING], subject;
static size_t waiting_count, waiting_end;
static struct path subject_path;
static struct range { size_t start, end; } ranges[2 * MOST_RANGES + 1];
static size_t range_count, ranges_done;
static struct patch patches[MOST_PATCHES];
static size_t patch_count;
static uint32_t first_of_pair[1 << 16], *next_of_pair; /* offsets, counted from 1 */

/* The newest is studied first, and the oldest gives way. */
static void plan_study(struct bytes input) {
    if (state->studies[hash_of(input.data, input.size) % SITES] < MOST_STARTS) {
        struct bytes *place = &waiting[waiting_end++ % MOST_WAITING];
        *place = (struct bytes){realloc(place->data, input.size), input.size};
        memcpy(place->data, input.data, input.size);
        waiting_count += waiting_count < MOST_WAITING;
    }
}

/* With none waiting, an input of the corpus gets another turn now and then. */
static int has_study(void) { return stage != IDLE || waiting_count || !below(2048); }

static void take_subject(struct bytes input) {
    subject = (struct bytes){realloc(subject.data, input.size), input.size};
    memcpy(subject.data, input.data, input.size);
}

static uint8_t coloured(uint8_t byte, int keeps_kind) {
    if (!keeps_kind)
        return below(256);
    return isdigit(byte) ? '1' + below(9) : islower(byte) ? 'a' + below(26)
           : isupper(byte) ? 'A' + below(26) : byte;
}

/* Patches */

static void add_patch(size_t at, size_t cut, const void *bytes, size_t added) {
    struct patch patch = {at, cut, added};
    for (size_t index = 0; index < least(added, LONGEST_OPERAND); index++)
        patch.bytes[index] = bytes ? ((const uint8_t *)bytes)[index] : below(256);
    int is_same = cut == added && !memcmp(subject.data + at, patch.bytes, least(cut, LONGEST_OPERAND));
    if (!is_same && (cut == added || at >= head) && patch_count < MOST_PATCHES)
        patches[patch_count++] = patch;
}

static void index_pairs(void) {
    memset(first_of_pair, 0, sizeof first_of_pair);
    next_of_pair = realloc(next_of_pair, subject.size * sizeof *next_of_pair);
    for (size_t at = subject.size - 1; at--;) {
        uint32_t *first = &first_of_pair[subject.data[at] << 8 | subject.data[at + 1]];
        next_of_pair[at] = *first;
        *first = at + 1;
    }
}

/* Some offsets at which the subject holds the bytes; of many, the first and a few by chance. */
static size_t places_of(const uint8_t *bytes, size_t size, size_t places[MOST_PLACES]) {
    size_t count = 0, at = size > 1 ? first_of_pair[bytes[0] << 8 | bytes[1]] : 1;
    for (size_t steps = 0; at && at - 1 + size <= subject.size && steps < MOST_STEPS * (size > 1 ? 1 : 4);
         steps++) {
        size_t same = 0;
        while (same < size && subject.data[at - 1 + same] == bytes[same])
            same++;
        if (same == size) {
            size_t slot = count < MOST_PLACES ? count : 1 + below(count);
            if (slot < MOST_PLACES)
                places[slot] = at - 1;
            count++;
        }
        at = size > 1 ? next_of_pair[at - 1] : at + 1;
    }
    if (count == 1 && size > 1)
        state->fields[subject.size % SIZES][below(FIELDS)] = places[0];
    return least(count, MOST_PLACES);
}

/* Whether the value, of `width` bytes, may have been widened from fewer. */
static int fits(uint64_t value, size_t width, size_t fewer) {
    uint64_t rest = fewer < 8 ? value >> 8 * fewer : 0;
    return !rest || (value >> (8 * fewer - 1) & 1 && rest == UINT64_MAX >> (64 - 8 * (width - fewer)));
}

/* A small number may be a limit, so its neighbours are tried too. */
static void patch_number(uint64_t seen, uint64_t wanted, size_t width, int is_limit) {
    size_t places[MOST_PLACES];
    uint8_t spelt[24];
    int reach = is_limit && wanted < 1 << 16;
    for (size_t fewer = width; fewer; fewer = fewer == 8 ? 4 : fewer - 1)
        for (int way = 0; way <= (fewer > 1) && fits(seen, width, fewer) && fits(wanted, width, fewer); way++) {
            put_number(spelt, seen, fewer, way);
            for (size_t count = places_of(spelt, fewer, places); count--;)
                for (int step = -reach; step <= reach; step++) {
                    put_number(spelt, wanted + step, fewer, way);
                    add_patch(places[count], fewer, spelt, fewer);
                }
        }
    if (seen && is_text(subject)) {
        size_t digits = sprintf((char *)spelt, "%llu", (unsigned long long)seen);
        for (size_t count = places_of(spelt, digits, places); count--;)
            for (int step = -reach; step <= reach; step++) {
                int size = sprintf((char *)spelt, "%lld", (long long)wanted + step);
                add_patch(places[count], digits, spelt, size);
            }
    }
}

/* What is left of the input may be too little. */
static void patch_size(uint64_t seen, uint64_t wanted) {
    size_t size = subject.size - head - choices;
    if (seen == size && wanted < size && wanted)
        add_patch(head + wanted, size - wanted, NULL, 0);
    else if (seen <= size && seen < wanted && wanted - seen <= (seen == size ? 16 * SMALL : SMALL))
        if (seen == size || size < SMALL)
            add_patch(head + size, 0, NULL, wanted - seen);
}

static void patch_operand(const struct comparison *it, int side) {
    size_t places[MOST_PLACES], count = 0, size = it->sizes[side], added = it->sizes[!side];
    const uint8_t *wanted = it->operands[!side];
    /* The code may have compared a copy that goes on differently. */
    while (size && !(count = places_of(it->operands[side], size, places)) && size > 3)
        size /= 2;
    while (count--) {
        size_t at = places[count], room = subject.size - choices;
        if (at + size <= room) {
            add_patch(at, least(added, room - at), wanted, added);
            if (size != added)
                add_patch(at, size, wanted, added);
            struct span token = token_at(subject, at);
            if (is_text(subject) && token.at == at && token.size != added && at + token.size <= room)
                add_patch(at, token.size, wanted, added);
        }
    }
}

static uint8_t *tries_if_due(const struct comparison *it, uint64_t wanted) {
    uint8_t *tries = &state->tries[hashed(it->site, wanted) % sizeof state->tries];
    return *tries < 2 || !below(*tries * *tries) ? tries : NULL;
}

static void patch_comparison(const struct comparison *it) {
    const uint64_t *table = it->kind == CASES ? (const uint64_t *)it->values[0] : NULL;
    for (size_t way = 0; way < (table ? table[0] : it->kind == CONSTANT ? 1 : 2); way++) {
        uint64_t wanted = table ? table[2 + way] : it->values[way], seen = it->values[table || !way];
        /* A variable that is compared with tags or keywords stands for many constants. */
        uint8_t *tries = tries_if_due(it, it->kind == NUMBERS && wanted < 1 << 16 ? way : wanted);
        size_t before = patch_count;
        if (tries && it->kind >= BLOCKS)
            patch_operand(it, !way);
        else if (tries)
            patch_number(seen, wanted, it->width, !table);
        if (tries && it->kind < CASES && it->width >= 4)
            patch_size(seen, wanted);
        if (patch_count > before && *tries < 32)
            ++*tries;
    }
}

/* A run that is cut short has mostly stopped at its last comparisons, so those come first. */
static void plan_patches(void) {
    size_t size = subject.size - choices;
    patch_count = 0;
    index_pairs();
    for (size_t cut = 1; cut <= CUTS && cut < size; cut++) {
        size_t kept = cut <= CUTS / 3 || size <= CUTS ? size - cut : 1 + below(size - 1);
        add_patch(kept, size - kept, NULL, 0);
    }
    for (size_t index = logged_count; index-- && patch_count < MOST_PATCHES;)
        patch_comparison(&logged[index]);
}

static void apply(struct bytes *input, const struct patch *patch) {
    uint8_t *gap = reopen(input, patch->at, patch->cut, patch->added);
    for (size_t at = 0; gap && at < patch->added; at++)
        gap[at] = at < LONGEST_OPERAND ? patch->bytes[at] : below(256);
}

/* Stages */

static size_t patches_done;
static uint8_t *starts; /* of the subject's study, which the end of a round may cut short */

/* Writes the next input of the study. */
static void study(struct bytes *input) {
    if (stage == IDLE) {
        take_subject(waiting_count ? waiting[waiting_count--, --waiting_end % MOST_WAITING] : *input);
        starts = &state->studies[hash_of(subject.data, subject.size) % SITES];
        *starts += *starts < MOST_STARTS;
        stage = TRACING;
    }
    splice_in(input, 0, input->size, subject.data, subject.size);
    int keeps_kind = is_text(subject) && subject.size > choices + 4;
    if (stage == PADDED) {
        uint8_t *gap = reopen(input, input->size - choices, 0, PADDING);
        for (size_t at = 0; gap && at < PADDING; at++)
            gap[at] = coloured('a', keeps_kind);
    } else if (stage == COLOURING) {
        for (size_t at = ranges[ranges_done].start; at < ranges[ranges_done].end; at++)
            input->data[at] = coloured(input->data[at], keeps_kind);
    } else if (stage == PATCHING) {
        apply(input, &patches[patches_done++]);
    } else {
        start_logging();
    }
}

static void start_colouring(void) {
    ranges[0] = (struct range){head, subject.size - choices};
    range_count = 1;
    ranges_done = 0;
    stage = COLOURING;
}

static void learn_from_run(struct bytes input, int is_kept) {
    struct path path = stage == PATCHING ? subject_path : path_of_run();
    is_logging = 0;
    if (stage == TRACING) {
        find_checksums(subject);
        subject_path = path;
        stage = PADDED;
        if (subject.size >= SMALL)
            start_colouring();
    } else if (stage == PADDED) {
        if (is_kept && path.edges >= subject_path.edges && path.hash != subject_path.hash) {
            take_subject(input);
            subject_path = path;
        }
        start_colouring();
    } else if (stage == COLOURING) {
        struct range range = ranges[ranges_done++];
        size_t middle = (range.start + range.end) / 2;
        if (is_kept && path.hash == subject_path.hash) {
            take_subject(input);
        } else if (middle > range.start) {
            ranges[range_count++] = (struct range){middle, range.end};
            ranges[range_count++] = (struct range){range.start, middle};
        }
        if (ranges_done == least(range_count, subject.size < SMALL ? MOST_RANGES / 2 : MOST_RANGES / 16))
            stage = LOGGING;
    } else if (stage == LOGGING) {
        plan_patches();
        patches_done = 0;
        stage = PATCHING;
    }
    if (stage == PATCHING && patches_done == patch_count) {
        *starts = MOST_STARTS;
        stage = IDLE;
    }
}
