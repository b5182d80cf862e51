#include <stdio.h>

static void announce(int *value) { printf("leave %d\n", *value); }
static int noisy(int value) { printf("noisy %d\n", value); return value; }

static int run(const unsigned char *code) {
    static const void *const table[] = {&&stop, &&add, &&twice};
    int value = 0;
    goto *table[*code++];
add: { int step = 3; value += step; goto *table[*code++]; }
twice: value *= 2; goto *table[*code++];
stop: return value;
}

static int classify(int c) {
    switch (c) {
    case 'a' ... 'z': return 1;
    default: return 0;
    case '0': case '1': return 2;
    }
}

int main(void) {
    for (int i = 0; i < 3; i++) {
        __attribute__((cleanup(announce))) int guard = i;
        if (i == 1) continue;
        if (i == 2) goto done;
        puts("body");
    }
done:;
    int larger = ({ int a = noisy(2), b = 5; a > b ? a : b; });
    int first = noisy(0) ?: 7;
    int filled[6] = {[1 ... 3] = 8, 9};
    printf("%d %d %d %d %d\n", larger, first, filled[3], filled[4], filled[5]);
    printf("%d %d %d\n", run((const unsigned char[]){1, 2, 1, 0}), classify('q'), classify('1'));
    int sum, atom = 4;
    int overflowed = __builtin_add_overflow(2147483647, larger, &sum);
    int before = __atomic_fetch_add(&atom, 3, __ATOMIC_SEQ_CST);
    printf("%d %d %d %d\n", overflowed, sum, before, __atomic_load_n(&atom, __ATOMIC_RELAXED));
    unsigned __int128 wide = (unsigned __int128)1 << 100;
    __typeof__(larger) same = __builtin_choose_expr(sizeof(int) == 4, 1, 2.0);
    printf("%d %d %ld\n", (int)(wide >> 98), same, __builtin_expect(larger, 0));
    return 0;
}
