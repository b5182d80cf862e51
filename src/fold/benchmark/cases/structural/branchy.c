void note(int flag);

// Nineteen decisions give the threshold of 20, and eighteen stay under it.
void note_flags(const char *on) { // expect: complexity
    if (on[0] && on[1] && on[2] && on[3] && on[4] && on[5])
        note(1);
    if (on[6] || on[7] || on[8] || on[9] || on[10] || on[11])
        note(2);
    if (on[12] && on[13] && on[14] && on[15] && on[16] && on[17])
        note(3);
#ifndef FIXED
    if (on[18])
        note(4);
#endif
}
