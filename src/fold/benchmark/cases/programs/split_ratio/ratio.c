int percent(int part, int whole) {
#ifdef FIXED
    if (whole == 0)
        return 0;
#endif
    if (part > 1000)
        return 100;
    return 100 * part / whole; // expect: div-by-zero
}
