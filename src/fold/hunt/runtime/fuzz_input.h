/* Turns a fuzzer's input into arguments, for the fuzz targets beside this file.

   The last few bytes of an input choose options, and zeros choose the usual ones.
   The bytes before them are the data. */
#ifndef FUZZ_INPUT_H
#define FUZZ_INPUT_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __cplusplus
#include <sstream>
#include <string>
extern "C" {
#endif
int memfd_create(const char *name, unsigned flags)
#ifdef __cplusplus
    throw()
#endif
    ;
void __lsan_ignore_object(const void *block) __attribute__((weak));
void __lsan_disable(void) __attribute__((weak));
#ifdef __cplusplus
}
#endif

enum { FUZZ_ROOM = 1 << 14 }; /* bytes in a buffer for output */
enum { FUZZ_AMPLE = 1 << 22 }; /* in one whose size the call is not told */
enum { FUZZ_LARGEST = 1024 };  /* of a number that the input chooses */
enum { FUZZ_COUNT = 256 };    /* numbers to ask for; it may mean frames of several numbers each */
enum { FUZZ_TURNS = 64 };     /* of a loop that takes one item at a time */
enum { FUZZ_READS = 4 };      /* of one that fills a buffer */

struct fuzz_input {
    const uint8_t *data, *choices;
    size_t size;
};

struct fuzz_file {
    int descriptor;
    char path[32];
};

/* False if there is no data: to many functions a length of 0 means "call strlen". */
static __inline__ int fuzz_start(struct fuzz_input *input, const uint8_t *data, size_t size,
                                 size_t choices) {
    if (size <= choices)
        return 0;
    input->data = data;
    input->size = size - choices;
    input->choices = data + input->size;
    return 1;
}

static __inline__ unsigned fuzz_byte(const struct fuzz_input *input, size_t choice) {
    return input->choices[choice];
}

static __inline__ unsigned fuzz_flags(const struct fuzz_input *input, size_t choice) {
    return fuzz_byte(input, choice) | fuzz_byte(input, choice + 1) << 8;
}

/* For a number that the library tests. */
static __inline__ unsigned fuzz_number(const struct fuzz_input *input, size_t choice, unsigned usual) {
    unsigned number = fuzz_flags(input, choice);
    return number && number <= FUZZ_LARGEST ? number : usual;
}

/* Of a buffer for output: the usual one, a tight one or a large one. */
static __inline__ size_t fuzz_capacity(const struct fuzz_input *input, size_t choice) {
    unsigned size = fuzz_byte(input, choice);
    return !size ? (size_t)FUZZ_ROOM : size < 240 ? size : (size_t)FUZZ_ROOM << 5;
}

#define FUZZ_PICK(input, choice, options) \
    (options)[fuzz_byte(input, choice) % (sizeof(options) / sizeof *(options))]

/* Cuts the end off the data, for a second argument. Neither part is empty. */
static __inline__ struct fuzz_input fuzz_part(struct fuzz_input *input, size_t choice) {
    struct fuzz_input part = *input;
    size_t wanted = fuzz_byte(input, choice);
    part.size = 1;
    if (wanted && wanted < input->size) {
        input->size -= wanted;
        part.data += input->size;
        part.size = wanted;
    }
    return part;
}

/* Zeroed. */
static __inline__ void *fuzz_block(size_t size) {
    void *block = calloc(size, 1);
    if (!block)
        abort();
    return block;
}

/* A block of exactly the data's size, so that a sanitizer sees the first byte past it. */
static __inline__ void *fuzz_bytes(const struct fuzz_input *input) {
    return memcpy(fuzz_block(input->size), input->data, input->size);
}

/* The data up to its first zero, terminated, and exact too. */
static __inline__ char *fuzz_text(const struct fuzz_input *input) {
    const uint8_t *zero = (const uint8_t *)memchr(input->data, 0, input->size);
    size_t length = zero ? (size_t)(zero - input->data) : input->size;
    return (char *)memcpy(fuzz_block(length + 1), input->data, length);
}

/* A file in memory. */
static __inline__ struct fuzz_file fuzz_file_of(const struct fuzz_input *input) {
    struct fuzz_file file = {0, ""};
    file.descriptor = memfd_create("input", 0);
    if (write(file.descriptor, input->data, input->size) < 0)
        abort();
    lseek(file.descriptor, 0, SEEK_SET);
    sprintf(file.path, "/proc/self/fd/%d", file.descriptor);
    return file;
}

static __inline__ FILE *fuzz_open(const char *path, const char *mode) {
    FILE *stream = fopen(path, mode);
    if (!stream)
        abort();
    return stream;
}

/* A file in the working folder, for code that goes by a file's name. None of yours is replaced. */
static __inline__ const char *fuzz_save(const struct fuzz_input *input, const char *path) {
    FILE *stream = fuzz_open(path, strncmp(path, "fuzz-", 5) ? "wbx" : "wb");
    fwrite(input->data, 1, input->size, stream);
    fclose(stream);
    return path;
}

/* For a library that reads or writes through its caller's functions. A sink has no data. */
struct fuzz_stream {
    const uint8_t *data;
    size_t size, at;
};

static struct fuzz_stream fuzz_source __attribute__((unused));

static __inline__ void fuzz_serve(const struct fuzz_input *input) {
    fuzz_source.data = input->data;
    fuzz_source.size = input->size;
    fuzz_source.at = 0;
}

/* These two count items, as `fread` and `fwrite` do. */
static __inline__ size_t fuzz_read(struct fuzz_stream *stream, void *room, size_t size, size_t count) {
    size_t left = size && stream->data && stream->at < stream->size ? (stream->size - stream->at) / size : 0;
    count = count < left ? count : left;
    if (count && room)
        memcpy(room, stream->data + stream->at, count * size);
    stream->at += count * size;
    return count;
}

static __inline__ size_t fuzz_write(struct fuzz_stream *stream, const void *from, size_t size, size_t count) {
    if (stream && !stream->data) {
        stream->at += count * size;
        stream->size = stream->at > stream->size ? stream->at : stream->size;
    }
    return count;
}

/* As in a file, a position may lie past the end. */
static __inline__ int fuzz_seek(struct fuzz_stream *stream, int64_t offset, int whence) {
    uint64_t to = (whence == SEEK_CUR ? stream->at : whence == SEEK_END ? stream->size : 0) + (uint64_t)offset;
    if (to >> 62)
        return 0;
    stream->at = to;
    return 1;
}

#ifdef FUZZ_PROGRAM /* a library's flags may ask for strict C, which hides `getopt` */

/* The arguments of a program. */
struct fuzz_command {
    int count;
    char *words[16];
    char texts[16][64];
};

static __inline__ void fuzz_add(struct fuzz_command *command, const char *word) {
    if (word)
        command->words[command->count] = strncpy(command->texts[command->count], word, 63);
    command->texts[command->count][63] = 0;
    command->count += word != NULL;
    command->words[command->count] = NULL;
}

/* The data is also its standard input. A program need not release its memory before it ends. */
static __inline__ void fuzz_begin(struct fuzz_command *command, const char *name, const char *path) {
    if (!freopen(path, "rb", stdin))
        abort();
    if (__lsan_disable)
        __lsan_disable();
    command->count = 0;
    fuzz_add(command, name);
    optind = 0; /* by which the C library's `getopt` forgets the last run */
    getopt(1, command->words, "");
    optind = 1;
}

#endif

/* Nothing says who releases what this value points to, so it is not reported as leaked. */
static __inline__ void fuzz_keep(const void *value, size_t size) {
    size_t at;
    for (at = 0; __lsan_ignore_object && at + sizeof(void *) <= size; at += sizeof(void *)) {
        void *word;
        memcpy(&word, (const char *)value + at, sizeof word);
        if (word)
            __lsan_ignore_object(word);
    }
}

#define FUZZ_KEEP(variable) fuzz_keep(&(variable), sizeof(variable))

#endif
