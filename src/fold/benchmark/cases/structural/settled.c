void alarm_on(void);

#ifdef FIXED
int fan_speed(int heat) {
    return heat > 90 && heat < 120 ? 3 : 1;
}

void watch(int heat) {
    if (heat > 90)
        return;
    if (heat > 80)
        alarm_on();
}
#else
int fan_speed(int heat) {
    return heat > 90 && heat > 50 ? 3 : 1; // expect: always-condition
}

void watch(int heat) {
    if (heat > 90)
        return;
    if (heat > 100) // expect: dead
        alarm_on();
}
#endif
