// arguments: x
static int column_of(int offset, int wide) {
    int stride = 0;
    if (wide)
        stride = 16;
#ifdef FIXED
    if (!stride)
        return 0;
#endif
    return offset % stride; // expect: div-by-zero
}

int main(int argc, char **argv) {
    (void)argv;
    return column_of(32, argc > 2);
}
