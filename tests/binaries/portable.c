/* Needs no header, so it builds for any target. */
typedef __SIZE_TYPE__ size_t;
#ifdef _WIN32
#define IMPORT __declspec(dllimport)
#define EXPORT __declspec(dllexport)
#else
#define IMPORT
#define EXPORT
#endif
IMPORT void *malloc(size_t);
IMPORT void free(void *);
IMPORT int getchar(void);
IMPORT int puts(const char *);
IMPORT int system(const char *);
IMPORT char *getenv(const char *);
IMPORT char *strcpy(char *, const char *);
IMPORT int sprintf(char *, const char *, ...);

EXPORT int divide_bad(int total) { return total / getchar(); } // expect: div-by-zero
EXPORT int divide_ok(int total) { int n = getchar(); return n > 0 ? total / n : 0; }

EXPORT int *store_bad(void) { int *p = malloc(8); p[1] = 7; return p; } // expect: unchecked-alloc
EXPORT int *store_ok(void) { int *p = malloc(8); if (p) p[1] = 7; return p; }

EXPORT char *past_bad(void) { char *p = malloc(8); if (p) p[8] = getchar(); return p; } // expect: oob
EXPORT char *past_ok(void) { char *p = malloc(8); if (p) p[7] = getchar(); return p; }

EXPORT void name_bad(void) { char name[16], *s = getenv("N"); if (s) puts(strcpy(name, s)); } // expect: oob
EXPORT void name_ok(void) { char name[16]; puts(strcpy(name, "short")); }

EXPORT int freed_bad(int *p) { free(p); return *p; } // expect: uaf
EXPORT int freed_ok(int *p) { int kept = *p; free(p); return kept; }

EXPORT void twice_bad(int *p) { free(p); puts("again"); free(p); } // expect: double-free
EXPORT void twice_ok(int *p, int *q) { free(p); puts("other"); free(q); }

EXPORT void shell_bad(void) { char line[64], *s = getenv("N"); if (s) sprintf(line, "ls %.9s", s), system(line); } // expect: taint-sink
EXPORT void shell_ok(void) { char line[64]; sprintf(line, "sleep %d", getchar()), system(line); }

int main(void) { return 0; }
