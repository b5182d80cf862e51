int limit(int value, int low, int high) { // expect: equiv
    if (value < low)
        return low;
    if (value > high)
        return high;
    return value;
}

int within(int n, int least, int most) {
    int result = n;
#ifdef FIXED
    if (n > most)
        result = most;
    else if (n < least) // differs from `limit` only where the bounds cross
        result = least;
#else
    if (!(n >= least))
        result = least;
    else if (most < n)
        result = most;
#endif
    return result;
}
