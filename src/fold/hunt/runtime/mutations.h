/* Blind mutations. To libFuzzer's it adds those that bring out faults at limits: extreme numbers,
   an input that ends early, a long token, a record that comes again, and keywords in their places. */

enum { WINDOW = 64, LONGEST_PIECE = 1024, LONGEST_WHOLE = 1024 };

static struct bytes *words;
static size_t word_count;

/* Each line of the dictionary is a quoted word, with every byte as `\xNN`. */
static void read_words(void) {
    char **lines;
    word_count = read_lines("FOLD_WORDS", &lines);
    words = calloc(word_count + 1, sizeof *words);
    for (size_t index = 0; index < word_count; index++) {
        struct bytes *word = &words[index];
        word->data = (uint8_t *)lines[index];
        for (char *rest = lines[index] + 1; *rest == '\\';)
            word->data[word->size++] = strtoul(rest + 2, &rest, 16);
    }
}

/* Small numbers are the likeliest. */
static size_t skewed_below(size_t limit) {
    return below(least(limit, (size_t)2 << below(64 - __builtin_clzll(limit))));
}

/* Most of a large input is payload. Its fields are near each other, at its start or at its end. */
static size_t some_offset(struct bytes input) {
    size_t way = input.size > WINDOW ? below(8) : 0;
    size_t field = state->fields[(input.size + choices) % SIZES][below(FIELDS)];
    if (way >= 5 && field)
        return (field + below(WINDOW) - least(field, WINDOW / 2)) % input.size;
    if (way == 3 || way >= 5)
        return skewed_below(input.size);
    return way == 4 ? input.size - 1 - skewed_below(input.size) : below(input.size);
}

static struct span some_token(struct bytes input) { return token_at(input, below(input.size)); }

/* Of text: some tokens, a line, or what brackets hold. Else any bytes. */
static struct span some_piece(struct bytes input, int is_textual) {
    size_t at = is_textual ? some_token(input).at : some_offset(input), way = is_textual ? below(3) : 0;
    while (way == 1 && at && input.data[at - 1] != '\n')
        at--;
    size_t limit = least(input.size, at + LONGEST_PIECE), end = at + 1;
    if (way == 0) {
        end += skewed_below(least(limit - at, is_textual ? 16 : 256));
        while (is_textual && end < limit && is_in_word(input.data[end - 1]) && is_in_word(input.data[end]))
            end++;
    }
    while (way == 1 && end < limit && input.data[end - 1] != '\n')
        end++;
    for (int depth = 0; way == 2 && end < limit; end++) {
        uint8_t byte = input.data[end - 1];
        depth += (byte == '(' || byte == '[' || byte == '{') - (byte == ')' || byte == ']' || byte == '}');
        if (depth <= 0 && byte && strchr(")]}>,;", byte))
            break;
    }
    return (struct span){at, end - at};
}

static uint64_t extreme_number(size_t width, size_t size) {
    uint64_t sign = 1ull << (8 * width - 1), power = 1ull << below(8 * width);
    uint64_t numbers[] = {0, 0, 1, -1, -1 - below(16), sign, sign - 1, sign - 1 - below(16),
                          power, power - 1, power + 1, below(64), size - below(32)};
    return ONE_OF(numbers);
}

static void change_number(struct bytes *input) {
    static const size_t widths[] = {1, 1, 2, 2, 4, 4, 4, 8};
    size_t width = ONE_OF(widths), at = some_offset(*input);
    at -= below(2) ? at % least(width, 4) : 0;
    if (at + width > input->size)
        return;
    int is_big_endian = below(2);
    uint64_t value = 0;
    for (size_t index = 0; index < width; index++)
        value = value << 8 | input->data[at + (is_big_endian ? index : width - 1 - index)];
    value = below(4) ? extreme_number(width, input->size) : value + below(9) - 4;
    put_number(input->data + at, value, width, is_big_endian);
}

static void change_numeral(struct bytes *input) {
    static const char *const odd[] = {"0", "-1", "0.5", "1e99", "1e-99", "1e9999999999", "99999999999999999999"};
    struct span token = some_token(*input);
    for (int tries = 0; tries < 16 && !isdigit(input->data[token.at]); tries++)
        token = some_token(*input);
    char text[32];
    long long value = extreme_number(1 << below(4), input->size);
    int size = below(4) ? sprintf(text, "%lld", value) : sprintf(text, "%s", ONE_OF(odd));
    splice_in(input, token.at, token.size, text, size);
}

static void put_word(struct bytes *input, int is_textual) {
    struct bytes word = words[below(word_count)];
    struct span place = is_textual ? some_token(*input) : (struct span){some_offset(*input), word.size};
    place.size = below(4) ? least(place.size, input->size - place.at) : 0;
    splice_in(input, place.at, place.size, word.data, word.size);
}

/* Buffers mostly have round sizes, so a token grows to about such a size. Several may share one. */
static void stretch(struct bytes *input, int is_textual) {
    static const size_t tens[] = {10, 20, 40, 50, 80, 100, 200, 500, 1000};
    size_t round = below(4) ? 8u << below(below(8) ? 8 : 14) : ONE_OF(tens), count = 1 + below(2) * below(4);
    size_t size = count > 1 ? round - below(round / 2) : round + below(5) - 2, offsets[4];
    for (size_t index = 0; index < count; index++) /* from the end, so that the others stay */
        offsets[index] = index ? below(offsets[index - 1]) : some_offset(*input);
    for (size_t index = 0; index < count; index++) {
        struct span token = is_textual ? token_at(*input, offsets[index]) : (struct span){offsets[index], 1};
        size_t end = token.at + token.size, more = size - least(size, token.size);
        uint8_t *gap = count == 1 || is_in_word(input->data[token.at]) ? reopen(input, end, 0, more) : NULL;
        if (gap)
            memset(gap, gap[-1], more);
    }
}

static void repeat(struct bytes *input, int is_textual) {
    struct span piece = some_piece(*input, is_textual);
    size_t times = least(below(2) ? 1 : 1 + skewed_below(below(16) ? 300 : 50000), LONGEST_GROWN / piece.size);
    uint8_t *gap = reopen(input, piece.at + piece.size, 0, times * piece.size);
    for (size_t at = 0; gap && at < times * piece.size; at++)
        gap[at] = gap[at - piece.size];
}

/* The piece is that of an earlier input as often as not. */
static void move_piece(struct bytes *input, int is_textual) {
    static uint8_t kept[LONGEST_PIECE];
    static size_t kept_size;
    struct span place = some_piece(*input, is_textual), piece = some_piece(*input, is_textual);
    if (!kept_size || below(2))
        memcpy(kept, input->data + piece.at, kept_size = piece.size);
    splice_in(input, place.at, below(2) ? place.size : 0, kept, kept_size);
}

static void drop_piece(struct bytes *input, int is_textual) {
    struct span piece = some_piece(*input, is_textual);
    reopen(input, piece.at, least(piece.size, input->size - 1), 0);
}

/* Offsets in a large binary file would not survive a change of its length. */
static void as_libfuzzer_does(struct bytes *input, int is_textual) {
    if (input->size <= LONGEST_WHOLE || !below(16)) {
        size_t most = least(capacity, input->size + (input->size < LONGEST_GROWN) * WINDOW);
        input->size = LLVMFuzzerMutate(input->data, input->size, most);
        return;
    }
    uint8_t window[2 * WINDOW];
    size_t at = some_offset(*input), size = least(input->size - at, 4 + below(WINDOW - 4));
    memcpy(window, input->data + at, size);
    size_t made = LLVMFuzzerMutate(window, size, is_textual ? sizeof window : size);
    splice_in(input, at, is_textual ? size : made, window, made);
}

static void mutate_data(struct bytes *input) {
    int is_textual = is_text(*input), may_grow = input->size < LONGEST_GROWN;
    size_t way = below(100);
    if (way < (is_textual ? 8 : 30))
        (is_textual ? change_numeral : change_number)(input);
    else if (way < 33 && word_count)
        way < 22 || !is_textual ? put_word(input, is_textual) : move_piece(input, 1);
    else if (way < 36)
        input->size = 1 + some_offset(*input);
    else if (way < 38 && may_grow)
        stretch(input, is_textual);
    else if (way < 41 && may_grow)
        repeat(input, is_textual);
    else if (way < 44 && may_grow)
        move_piece(input, is_textual);
    else if (way < 48)
        drop_piece(input, is_textual);
    else
        as_libfuzzer_does(input, is_textual);
}

static void mutate(struct bytes *input) {
    uint8_t options[choices + 1];
    input->size -= choices;
    capacity -= choices;
    memcpy(options, input->data + input->size, choices);
    if (choices && !below(10))
        options[below(choices)] = below(4) ? below(below(2) ? 256 : 8) : 0;
    else
        mutate_data(input);
    memcpy(input->data + input->size, options, choices);
    input->size += choices;
}
