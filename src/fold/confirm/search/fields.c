/* Steers libFuzzer for the harness of a finding, beside fold_runtime.c. A reproducer does without it.

   The input's fields must stay where they are, so only the stream at its end may grow or shrink.
   That stream is also studied. */
#define KEEPS_HOOKS
#include "study.h"

enum { PATTERN_SIZE = 64, RUN_SIZE = 4 + PATTERN_SIZE, MOST_FIELDS = 1 << 10 }; /* as in fold_runtime.h */

static struct span fields[MOST_FIELDS]; /* that runs have read so far */
static size_t field_count;
static int has_stream;
static enum { CORPUS, STUDY, BLIND, REPAIR } source;

static void mutate_number(uint8_t *data, size_t size) {
    uint64_t usual[] = {0, 1, -1, below(16), below(256)};
    if (below(2))
        put_number(data, ONE_OF(usual), size, 0);
    else
        LLVMFuzzerMutate(data, size, size);
}

/* As a string, whose length follows its text; or the pattern or the length alone. */
static void mutate_run(uint8_t *data) {
    uint32_t length;
    unsigned way = below(8);
    memcpy(&length, data, sizeof length);
    if (way == 0)
        length = below(2 << below(11));
    else if (way < 3 || (length > PATTERN_SIZE && way < 7))
        LLVMFuzzerMutate(data + sizeof length, PATTERN_SIZE, PATTERN_SIZE);
    else
        length = LLVMFuzzerMutate(data + sizeof length, way < 7 ? length : 0, PATTERN_SIZE);
    memcpy(data, &length, sizeof length);
}

static void mutate(struct bytes *input) {
    struct span field = fields[below(field_count)];
    uint8_t *stream = input->data + head;
    if (capacity > head && (!field_count || below(2))) {
        if (input->size - head > 16 && below(2)) /* headers decide the most */
            LLVMFuzzerMutate(stream, 16, 16);
        else
            input->size = head + LLVMFuzzerMutate(stream, input->size - head, capacity - head);
    } else if (field.size && field.at + field.size <= input->size) {
        uint8_t *start = input->data + field.at;
        field.size == RUN_SIZE ? mutate_run(start) : mutate_number(start, field.size);
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    struct bytes input = {data, size};
    capacity = most;
    head = has_stream ? head : most;
    while (input.size < head)
        data[input.size++] = 0;
    source = needs_repair() ? REPAIR : has_stream && below(2) && has_study() ? STUDY : BLIND;
    (source == REPAIR ? repair : source == STUDY ? study : mutate)(&input);
    return input.size;
}

/* What fold_runtime.c calls */

void fold_note_field(size_t at, size_t size) {
    static uint16_t numbers[1 << 16]; /* by offset, counted from 1 */
    if (at >= sizeof numbers / sizeof *numbers || (!numbers[at] && field_count == MOST_FIELDS))
        return;
    numbers[at] = numbers[at] ? numbers[at] : ++field_count;
    if (size > fields[numbers[at] - 1].size)
        fields[numbers[at] - 1] = (struct span){at, size};
}

void fold_before_run(void) {
    if (!state) {
        size_t count = __stop___sancov_cntrs - __start___sancov_cntrs;
        state = calloc(1, sizeof *state);
        reached = is_known = calloc(count + 1, 1);
    }
    work = mismatch.width = 0;
    work_limit = source == CORPUS || !below(PATIENT_EVERY) ? MOST_WORK : USUAL_WORK / 4;
}

/* `stream_start` is 0 if there is no stream. */
void fold_after_run(const uint8_t *data, size_t size, size_t stream_start) {
    struct bytes input = {(uint8_t *)data, size};
    work_limit = UINT64_MAX;
    has_stream = stream_start != 0;
    head = stream_start;
    if (source == STUDY)
        learn_from_run(input, 1);
    keep_for_repair(input, source == REPAIR);
    if (mark_edges(is_known) && has_stream && size >= head)
        plan_study(input);
}
