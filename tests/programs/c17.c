#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

struct point { int x, y; };
struct shape {
    const char *name;
    struct point corners[2];
    union { int radius; unsigned char raw[4]; };
    struct { unsigned filled : 1; signed tilt : 5; bool seen : 1; };
};
enum colour { RED = -1, GREEN = 4, BLUE };

static struct shape shapes[] = {
    {"box", 1, 2, 3, 4, {7}},
    [2] = {.corners[1].y = 9, .radius = 258, .tilt = -3, .name = "disc"},
};
static int *inner = &shapes[0].corners[1].x;
static char banner[8] = "a\0b\n";
static int (*const chosen)(const char *, ...) = printf;

static struct point swapped(struct point p) { return (struct point){p.y, p.x}; }
static int twice(int n) { return 2 * n; }
static int (*pick(void))(int) { return twice; }

static double total(int count, ...) {
    va_list args, again;
    va_start(args, count);
    va_copy(again, args);
    double sum = va_arg(again, int);
    while (count--) {
        sum += va_arg(args, int);
        sum += va_arg(args, double);
    }
    sum += va_arg(args, struct point).y;
    va_end(args);
    return sum;
}

static int last(int values[10], int count) { values += count; return values[-1]; }

static int grid(int rows, int columns) {
    int cells[rows][columns];
    for (int r = 0; r < rows; r++)
        for (int c = 0; c < columns; c++)
            cells[r][c] = r * 10 + c;
    return cells[rows - 1][columns - 2] + (int)sizeof cells;
}

static int duff(int count) {
    int turns = (count + 3) / 4, done = 0;
    switch (count % 4) {
    case 0: do { done++;
    case 3: done++;
    case 2: done++;
    case 1: done++;
        } while (--turns > 0);
    }
    return done;
}

static int counter(void) { static int calls = 5; return calls++; }

#define FOREVER for (;;)
#define UPTO(i, n) for (; i < n;)
#define KIND(x) _Generic((x), int: 1, double: 2, default: 3)

int main(void) {
    chosen("%s %d %d %d\n", shapes[2].name, *inner, shapes[2].raw[1], shapes[2].tilt);
    printf("%d %d %zu\n", banner[2], banner[7], offsetof(struct shape, corners[1].y));
    struct shape copy = shapes[0];
    copy.tilt = 17;
    copy.filled += 3;
    copy.seen = 4;
    copy.corners[0] = swapped(copy.corners[1]);
    printf("%d %d %d %d\n", copy.tilt, copy.filled, copy.seen, copy.corners[0].x);
    printf("%.2f %d\n", total(2, 1, 0.5, 2, 0.25, copy.corners[0]), pick()(21));
    int values[10] = {1, 2, 3};
    printf("%d %d %d %d\n", last(values, 3), grid(3, 4), duff(7), 2[values]);
    int i = 0;
    FOREVER { if (++i > 3) break; }
    UPTO(i, 9) i += 2;
    for (i -= 1;; i++) if (i % 7 == 0) break;
    counter();
    printf("%d %d %d %d\n", i, counter(), KIND(1.0), KIND('a'));
    unsigned char byte = 250;
    byte += 10;
    short narrow = (short)70000;
    printf("%d %d %d %d %u\n", byte, narrow, -7 / 2, -7 % 2, -1u >> 1);
    printf("%d %d %d\n", -1 < 1u, (enum colour)5 == BLUE, (int)(float)16777217);
    if (i > 100) goto skipped;
    { int inside = 3; goto out; skipped: inside = 4; printf("%d\n", inside); }
out:
    printf("%td %d\n", &values[7] - &values[2], (int)strlen("\x41\101" "z"));
    return 0;
}
