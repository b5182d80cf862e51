/* What a harness is written with. It includes no system header, so it suits any dialect. */
#ifndef FOLD_RUNTIME_H
#define FOLD_RUNTIME_H

#ifdef __cplusplus
extern "C" {
#endif

typedef __SIZE_TYPE__ fold_size;

/* Each harness defines this. It is called once for each input. */
void fold_harness(void);

/* The input is a record with fields at fixed offsets. What it lacks reads as zero. */
__UINT64_TYPE__ fold_number(fold_size at, fold_size size);
double fold_real(fold_size at);

/* A run of bytes is a four-byte length, then a pattern that is repeated as far as needed. */
#define FOLD_PATTERN_SIZE 64
fold_size fold_length(fold_size at, fold_size longest);
void *fold_fill(void *block, fold_size size, fold_size at);

/* Zeroed memory. A fault past the end counts for an object, whose size is certain, and never for
   room, whose size is a guess. */
void *fold_object(fold_size size);
void *fold_room(fold_size size);
char *fold_string(fold_size at, fold_size longest);
char *fold_string_with_room(fold_size at, fold_size longest);

/* The input from `at` to its end, as the contents of a buffer. `fold_set_stream` sets it too. */
void fold_set_rest(fold_size at);
fold_size fold_rest_size(fold_size cut_at); /* the byte there says how much is cut off */
void *fold_rest(void *block, fold_size size);

/* A pointer that the harness did not build. It is null, but a crash on it does not count. */
void *fold_cut_off(void);

/* The world. Standard input, every file and every socket hold the input from `at` to its end. */
void fold_set_stream(fold_size at);
void fold_set_environment(const char *value);
void fold_set_random_numbers(fold_size at);
void *fold_file(void);

/* Bit k makes the k-th such call fail. The last bit stands for all later calls. */
void fold_fail_allocations(__UINT32_TYPE__ calls);
void fold_fail_calls(__UINT32_TYPE__ calls);

/* Faults that no sanitizer reports. */
void fold_watch_leaks(void);
void fold_watch_held_blocks(void); /* only those count that are held now, and lost later */
void fold_watch_sinks(const char *kind);
void fold_sink(const char *kind, const char *function, const char *text);
void fold_use_result(const void *result, fold_size size);

/* Undefined behaviour on these lines ends the run. Elsewhere it is only printed. */
void fold_stop_at_lines(unsigned first, unsigned last);

/* The caller still holds this value, so what it points to is not lost. */
void fold_keep(const void *value, fold_size size);

/* For stand-ins: code out of sight may have written and kept this block.
   One that is lent was not kept if the project changes it afterwards. */
void fold_hand_over(const void *block, fold_size size);
void fold_lend(const void *block, fold_size size);

/* For stand-ins: an output gets the value, unless that is zero; a reader gives the stream. */
void fold_put_number(void *place, fold_size size, __UINT64_TYPE__ value);
void fold_seek(fold_size position);
fold_size fold_read(void *room, fold_size size, fold_size count); /* as `fread` does */

/* Leaves the entry as a jump to its caller would, so that leaks are looked for. */
void fold_leave_entry(void);

/* How often stand-ins have answered in this run, so that a loop over one can end. */
unsigned fold_answers(void);

/* Ends the run in place of a function that is not there. */
void fold_missing(void);

#ifdef __cplusplus
}
#define FOLD_AS(place, value) ((__typeof__(place))(value))
#else
#define FOLD_AS(place, value) (value)
#endif

/* Also for a member that is const. */
#define FOLD_FORCE(place, value) do { \
        __typeof__(place) fold_value = FOLD_AS(place, value); \
        __builtin_memcpy((void *)&(place), (const void *)&fold_value, sizeof fold_value); \
    } while (0)

#endif
