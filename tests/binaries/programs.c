/* Twins as in faults.c, in the style of small real programs. */
#include <fcntl.h>
#include <pwd.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define HELPER __attribute__((noinline))

struct header { uint16_t kind, length; uint32_t count; };
struct session { char *user; int fd; struct session *next; };
struct vector { size_t used, room; long *items; };

HELPER void consume(const void *bytes, size_t size) { fwrite(bytes, 1, size, stdout); }
HELPER void end_session(struct session *s) { close(s->fd); free(s->user); free(s); }
HELPER int greet(const char *name) { if (puts(name) < 0) { free((void *)name); return -1; } return 0; }
HELPER void log_line(const char *text) { fprintf(stderr, text); fputc('\n', stderr); }

unsigned mean_bad(int fd, unsigned sum) { // expect: div-by-zero
    struct header h;
    return read(fd, &h, sizeof h) == sizeof h ? sum / h.count : 0;
}
unsigned mean_ok(int fd, unsigned sum) {
    struct header h;
    return read(fd, &h, sizeof h) == sizeof h && h.count ? sum / h.count : 0;
}
int slope_bad(void) { int a, b; return scanf("%d %d", &a, &b) == 2 && a > 0 && a < 99 && b > 0 && b < 99 ? 360 / (a - b) : 0; } // expect: div-by-zero
int slope_ok(void) { int a, b; return scanf("%d %d", &a, &b) == 2 && a > 0 && a < 99 && b > 0 && b < a ? 360 / (a - b) : 0; }
long columns_bad(void) { char *c = getenv("COLUMNS"); return 1920 / (c ? strtol(c, 0, 10) : 80); } // expect: div-by-zero
long columns_ok(void) { char *c = getenv("COLUMNS"); long n = c ? strtol(c, 0, 10) : 80; return 1920 / (n < 1 ? 1 : n); }

void home_bad(void) { puts(getpwuid(getuid())->pw_dir); } // expect: null-deref
void home_ok(void) { struct passwd *p = getpwuid(getuid()); if (p) puts(p->pw_dir); }
int suffix_bad(const char *path) { return strrchr(path, '.')[1] == 'c'; } // expect: null-deref
int suffix_ok(const char *path) { const char *dot = strrchr(path, '.'); return dot && dot[1] == 'c'; }
void note_bad(const char *path) { FILE *f = fopen(path, "a"); if (!f) perror(path); fputs("x y\n", f); fclose(f); } // expect: null-deref
void note_ok(const char *path) { FILE *f = fopen(path, "a"); if (!f) { perror(path); return; } fputs("x y\n", f); fclose(f); }

void push_bad(struct vector *v, long x) { // expect: unchecked-alloc
    if (v->used == v->room) v->items = realloc(v->items, (v->room += 8) * sizeof x);
    v->items[v->used++] = x;
}
void push_ok(struct vector *v, long x) {
    if (v->used == v->room && !(v->items = realloc(v->items, (v->room += 8) * sizeof x))) abort();
    v->items[v->used++] = x;
}
char *capital_bad(const char *s) { char *copy = strdup(s); copy[0] &= ~32; return copy; } // expect: unchecked-alloc
char *capital_ok(const char *s) { char *copy = strdup(s); if (copy) copy[0] &= ~32; return copy; }
struct session *login_bad(int fd) { // expect: unchecked-alloc
    struct session *s = malloc(sizeof *s);
    if (!s) return 0;
    s->user = malloc(32); s->fd = fd; s->user[0] = 0;
    return s;
}
struct session *login_ok(int fd) {
    struct session *s = malloc(sizeof *s);
    if (!s) return 0;
    s->user = malloc(32); s->fd = fd;
    if (s->user) s->user[0] = 0;
    return s;
}

void packet_bad(int fd) { // expect: oob
    struct header h; char body[256];
    if (recv(fd, &h, sizeof h, 0) == sizeof h && recv(fd, body, h.length, 0) > 0) consume(body, 1);
}
void packet_ok(int fd) {
    struct header h; char body[256];
    if (recv(fd, &h, sizeof h, 0) == sizeof h && h.length <= sizeof body && recv(fd, body, h.length, 0) > 0) consume(body, 1);
}
void path_bad(void) { char path[64]; const char *d = getenv("DIR"); if (d) { sprintf(path, "%s/log", d); unlink(path); } } // expect: oob
void path_ok(void) { char path[64]; const char *d = getenv("DIR"); if (d) { snprintf(path, sizeof path, "%s/log", d); puts(path); } }
char *slurp_bad(int fd) { char *b = malloc(100); if (b) { ssize_t n = read(fd, b, 100); if (n >= 0) b[n] = 0; } return b; } // expect: oob
char *slurp_ok(int fd) { char *b = malloc(100); if (b) { ssize_t n = read(fd, b, 99); if (n >= 0) b[n] = 0; } return b; }
int *tally_bad(void) { int *t = calloc(128, sizeof *t), c; while (t && (c = getchar()) != EOF) t[c]++; return t; } // expect: oob
int *tally_ok(void) { int *t = calloc(256, sizeof *t), c; while (t && (c = getchar()) != EOF) t[c]++; return t; }
void word_bad(void) { char w[24]; int c, n = 0; while ((c = getchar()) > ' ') w[n++] = c; consume(w, 1); } // expect: oob
void word_ok(void) { char w[24]; int c, n = 0; while (n < 24 && (c = getchar()) > ' ') w[n++] = c; consume(w, 1); }

void *rows_bad(FILE *f) { uint32_t n; return fread(&n, 4, 1, f) == 1 ? malloc(n * 24u) : 0; } // expect: overflow
void *rows_ok(FILE *f) { uint32_t n; return fread(&n, 4, 1, f) == 1 && n < 65536 ? malloc(n * 24u) : 0; }
void *blob_bad(int fd) { size_t n; return read(fd, &n, 8) == 8 ? malloc(n + 16) : 0; } // expect: overflow
void *blob_ok(int fd) { size_t n; return read(fd, &n, 8) == 8 && n < 1 << 20 ? malloc(n + 16) : 0; }

void logout_bad(struct session *s) { while (s) { end_session(s); s = s->next; } } // expect: uaf
void logout_ok(struct session *s) { while (s) { struct session *next = s->next; end_session(s); s = next; } }
char *grow_bad(char *old) { char *p = realloc(old, 900); if (p) old[0] = 'a'; return p; } // expect: uaf
char *grow_ok(char *old) { char *p = realloc(old, 900); if (p) p[0] = 'a'; return p; }
int missing_bad(const char *s) { char *p = strdup(s); if (!p) return -1; int fd = open(p, 0); free(p); if (fd < 0) perror(p); return fd; } // expect: uaf
int missing_ok(const char *s) { char *p = strdup(s); if (!p) return -1; int fd = open(p, 0); if (fd < 0) perror(p); free(p); return fd; }

void hello_bad(const char *s) { char *p = strdup(s); if (p) { greet(p); free(p); } } // expect: double-free
void hello_ok(const char *s) { char *p = strdup(s); if (p && greet(p) == 0) free(p); }
void quit_bad(struct session *s) { free(s->user); end_session(s); } // expect: double-free
void quit_ok(struct session *s) { free(s->user); s->user = 0; end_session(s); }

void echo_bad(int fd) { char b[80] = ""; if (recv(fd, b, 79, 0) > 0) log_line(b); } // expect: taint-sink
void echo_ok(int fd) { char b[80] = ""; if (recv(fd, b, 79, 0) > 0) fprintf(stderr, "> %s\n", b); }
FILE *ping_bad(void) { char h[40], c[80]; if (!fgets(h, 40, stdin)) return 0; snprintf(c, 80, "ping %s", h); return popen(c, "r"); } // expect: taint-sink
FILE *ping_ok(void) { char h[40], c[80]; if (!fgets(h, 40, stdin)) return 0; snprintf(c, 80, "ping 10.0.0.%d", atoi(h)); return popen(c, "r"); }

int main(void) { return 0; }
