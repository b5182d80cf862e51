// `sscanf` succeeds without the closing bracket, so `strchr` may not find one.
// Written for Fold after the fault in GStreamer's LRC subtitle parser; no upstream code.
#include <stdio.h>
#include <string.h>

struct cue {
    unsigned long start_ms;
};

char *lyrics_of(struct cue *cue, const char *line) {
    unsigned minutes, seconds, fraction;
    if (sscanf(line, "[%u:%u.%u]", &minutes, &seconds, &fraction) != 3)
        return NULL;
    const char *bracket = strchr(line, ']');
#ifdef FIXED
    if (!bracket)
        return NULL;
#endif
    unsigned scale = bracket - line == 9 ? 10 : 1;
    cue->start_ms = 60000ul * minutes + 1000ul * seconds + (unsigned long)scale * fraction;
    return strdup(bracket + 1); // expect: null-deref
}
