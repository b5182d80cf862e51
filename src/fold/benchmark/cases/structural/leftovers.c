void flush(void);
int measure(void);

#ifdef FIXED
static int padding(int size) {
    return -size & 7;
}

int finish(int size) {
    flush();
    return size + padding(size);
}

int latest(void) {
    int reading;
    reading = measure() & 15;
    if (reading > 3)
        return reading;
    reading = measure() & 7;
    return reading;
}
#else
static int slack(int size) { // expect: unused-function
    return -size & 7;
}

int finish(int size) {
    return size;
    flush(); // expect: dead-statement
}

int latest(void) {
    int reading;
    reading = measure() & 15; // expect: redundant-store
    reading = measure() & 7;
    return reading;
}
#endif
