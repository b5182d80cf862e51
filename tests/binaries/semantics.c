/* Pure functions of two numbers, free of undefined behaviour and of any library. */
typedef unsigned long long u64;
typedef long long i64;
typedef unsigned long word;
#define CASE(name) word case_##name(word a, word b)
#define HELPER static __attribute__((noinline))

CASE(arithmetic) { return (a + b) * 3 - (a ^ b) + (a & ~b) - (a | 0x55) + -b; }
CASE(narrow) { return (signed char)a + (unsigned char)b * (short)b + (word)(unsigned short)a; }
CASE(shifts) { return (a << (b & 31)) ^ (a >> (b & 15)) ^ ((long)a >> (b & 7)) ^ ((int)a >> 5); }
CASE(rotate) { unsigned x = a; return x << 7 | x >> 25 | (unsigned)b >> 31; }
CASE(divide) { return b ? a / b + a % b : 1; }
CASE(divide_signed) { int x = a, y = b; return y > 0 ? x / y + 3u * (x % y) : 0; }
CASE(divide_long) { long x = a, y = b; return y > 0 ? (word)(x / y) ^ x % y : 0; }
CASE(divide_constant) { return a / 10 + (int)b % 7 + (unsigned)a % 1000 + (long)b / 3; }
CASE(compare) {
    return (a < b) + 2 * ((long)a < (long)b) + 4 * ((int)a >= (int)b) + 8 * (a == b) +
           16 * ((unsigned)a > (unsigned)b) + 32 * ((short)a <= (short)b) + 64 * ((int)a > -5);
}
CASE(choose) { return (int)a > 3 && (int)b < 9 ? a : a == 7 || b > 100 ? b + 1 : ~b; }
CASE(extremes) { long x = a, y = b; return (word)(x < y ? x : y) + (a > b ? a : b) + (x < 0 ? -a : a); }
CASE(carry) { word sum; return __builtin_add_overflow(a, b, &sum) + sum; }
CASE(signed_overflow) {
    int r, s;
    return __builtin_add_overflow((int)a, (int)b, &r) + 2 * __builtin_sub_overflow((int)a, (int)b, &s);
}
CASE(loop) { word sum = a; for (unsigned i = 0; i < (b & 31); i++) sum = sum * 31 + i; return sum; }
CASE(swap) { for (int n = b & 15; n > 0; n--) { word t = a; a = b; b = t + b; } return a - b; }
CASE(nested) {
    word total = 0;
    for (int i = 0; i < (int)(a & 7); i++)
        for (int j = i; j < (int)(b & 15); j++) {
            if ((total ^ j) % 5 == 0) { total += 7; continue; }
            if (total > 900) return total;
            total = total * 2 + i;
        }
    return total + 1;
}
CASE(jump_table) {
    switch (a % 11) {
    case 0: return b + 1;
    case 1: b *= 7; /* falls through */
    case 2: return b ^ 0x77;
    case 3: return b >> 3;
    case 4: return b * b;
    case 6: return b - a;
    case 7: return a | b;
    case 8: return b << 9;
    default: return 5;
    }
}
CASE(jump_table_in_loop) {
    for (int i = 0; i < 6; i++, a >>= 3)
        switch (a & 7) {
        case 0: b += 3; break;
        case 1: b *= 5; break;
        case 2: b ^= a; break;
        case 3: b >>= 1; break;
        case 4: b -= i; break;
        case 5: b = ~b; break;
        case 6: b <<= 2; break;
        case 7: b |= 64; break;
        }
    return b;
}
CASE(state_machine) {
    for (int state = 2;;)
        switch (state) {
        case 0: a += b; state = a & 1 ? 4 : 5; break;
        case 1: a ^= 77; state = 0; break;
        case 2: b >>= 1; state = b & 1 ? 1 : 3; break;
        case 3: a *= 3; state = 0; break;
        case 4: return a;
        case 5: return b;
        }
}
CASE(array) {
    unsigned items[12];
    for (int i = 0; i < 12; i++) items[i] = a = a * 5 + b;
    items[b % 12] = 9;
    return items[a % 12] + items[3];
}
CASE(bytes) {
    union { word whole; unsigned char part[sizeof(word)]; } u = {a};
    u.part[b % sizeof(word)] ^= 0x81;
    return u.whole + u.part[1];
}
static const short TABLE[] = {3, -1, 4, -1, 5, -9, 2, 6};
static word kept[4];
CASE(statics) { kept[a & 3] = b; kept[(a + 1) & 3] = a; return TABLE[b & 7] + kept[a & 3]; }

struct pair { word first; int second; char tag; };
HELPER void change(struct pair *pair, word by) { pair->first += by; pair->second ^= by; pair->tag++; }
CASE(by_pointer) { struct pair p = {a, 5, 1}; change(&p, b); change(&p, a); return p.first + p.second + p.tag; }
HELPER word many(word a, word b, int c, word d, short e, word f, word g, int h, word i, char j) {
    return a + 2 * b + 3 * (word)c + 5 * d + e + 7 * f + 11 * g + h + 13 * i + (signed char)j;
}
CASE(stack_arguments) { return many(a, b, a, b + 1, b, a ^ b, a + 2, b, a * b, a & 63) + a; }
HELPER word mix(word a, word b) { return a * 33 ^ b; }
CASE(tail_call) { return a & 1 ? mix(b, a) : mix(a + 1, b); }
HELPER word descend(word a, word depth) { return depth ? descend(a * 3 + 1, depth - 1) ^ descend(a, depth / 2) : a; }
CASE(recursion) { return descend(a, b & 3); }
CASE(indirect) { word (*volatile chosen)(word, word) = a & 2 ? mix : case_swap; return chosen(a, b) + 1; }

#if __SIZEOF_LONG__ == 8
CASE(high_product) { return (unsigned __int128)a * b >> 64; }
CASE(bit_counts) { return a ? __builtin_clzl(a) : 64; }
CASE(byte_order) { return __builtin_bswap64(a) + __builtin_bswap32(b); }
CASE(variable_array) {
    volatile char room[(b & 15) + 1];
    for (word i = 0; i <= (b & 15); i++) room[i] = a + i;
    return (unsigned char)room[b & 15] + (unsigned char)room[0];
}
#endif
#if defined __x86_64__ || defined __aarch64__
HELPER double scale(double x, float by) { return x * by + 0.5; }
CASE(floats) {
    double x = (int)(a & 0xffff) - 900, y = scale(x, (int)(b & 255) / 4.0f);
    return (long)(y > x ? y - x : -y / 3);
}
#endif
