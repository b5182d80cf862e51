/* Faults that only the names and types in DWARF show. */
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct reader { const unsigned char *data; size_t size, at; };
struct table { int before; int slots[12]; int after; };
struct text { int32_t length; unsigned char bytes[]; };
struct document;
struct document *document_new(void);
void document_free(struct document *);
int document_fill(const struct document *, int);
int read_u8(void *stream);

int limit_bad(const unsigned char *data, size_t length) { // expect: oob
    return length < 2 ? 0 : data[2] << 8 | data[1];
}
int limit_ok(const unsigned char *data, size_t length) {
    return length < 3 ? 0 : data[2] << 8 | data[1];
}

int member_limit_bad(struct reader *from) { // expect: oob
    return from->at > from->size ? -1 : from->data[from->at++];
}
int member_limit_ok(struct reader *from) {
    return from->at >= from->size ? -1 : from->data[from->at++];
}

void member_array_bad(struct table *table, void *stream) { // expect: oob
    table->slots[read_u8(stream) & 15] = 1;
}
void member_array_ok(struct table *table, void *stream) { table->slots[read_u8(stream) & 7] = 1; }

int reader_bad(void *stream) { return 1000 / read_u8(stream); } // expect: div-by-zero
int reader_ok(void *stream) { int rows = read_u8(stream); return rows ? 1000 / rows : 0; }

int owner_bad(int kind) { // expect: leak
    struct document *made = document_new();
    if (!made || document_fill(made, kind)) return -1;
    document_free(made);
    return 0;
}
int owner_ok(int kind) {
    struct document *made = document_new();
    if (!made) return -1;
    kind = document_fill(made, kind);
    document_free(made);
    return kind;
}

int header_ok(const unsigned char *bytes, const unsigned char *other) {
    return memcmp(bytes, other, ((const struct text *)(bytes - sizeof(struct text)))->length);
}

int rewritten_loop_ok(const char *start, const char *end, int *flags) {
    if (start >= end) return 0;
    for (*flags = 0; start < end;) {
        switch (*start++) {
        case 'r': case 'R': *flags |= 4; break;
        case 'w': case 'W': *flags |= 2; break;
        case 'x': case 'X': *flags |= 1; break;
        case '-': break;
        default: return 0;
        }
    }
    return 1;
}
