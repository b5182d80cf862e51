/* Part of fold_runtime.c: files, sockets, the environment and chance, all made from the input.
   Commands are never run, and named files are never touched. */

#define MARKER "F0LD"
#define OUTSIDE(call) if (!is_running) return __real_##call

enum { FIRST_DESCRIPTOR = 600, RANDOM_NUMBERS = 4 }; /* a number that memory seldom holds */

static const char *watched_sink, *environment_value;
static size_t stream_start, random_start, random_turn;
static int has_stream, has_random_numbers;

/* Whether the marker stands outside quotes, as a command of its own or as SQL. */
static int is_code(const char *text, const char *marker, int has_escapes) {
    char quote = 0;
    for (; *text; text++) {
        if (!quote && strncmp(text, marker, strlen(marker)) == 0)
            return 1;
        if (has_escapes && *text == '\\' && quote != '\'' && text[1])
            text++;
        else if (*text == '\'' || *text == '"')
            quote = !quote ? *text : quote == *text ? 0 : quote;
    }
    return 0;
}

static int is_directive(const char *text) {
    for (; *text; text++)
        if (*text == '%' && strncmp(text + 1, MARKER, strlen(MARKER)) == 0)
            return 1;
        else if (*text == '%' && text[1] == '%')
            text++;
    return 0;
}

void fold_watch_sinks(const char *kind) { watched_sink = kind; }

void fold_sink(const char *kind, const char *function, const char *text) {
    if (!is_running || !watched_sink || !text || strcmp(kind, watched_sink))
        return;
    int is_injected = strcmp(kind, "command") == 0 ? is_code(text, ";" MARKER, 1)
                      : strcmp(kind, "sql") == 0   ? is_code(text, ";" MARKER, 0)
                      : strcmp(kind, "path") == 0  ? strstr(text, "../" MARKER) != NULL
                                                   : is_directive(text);
    if (is_injected) {
        char detail[160];
        snprintf(detail, sizeof detail, "input reaches `%s` as part of its %s", function, kind);
        report("injection", detail, current_stack());
        leave();
    }
}

static int memory_file(int is_readable) {
    int descriptor = memfd_create("fold", 0);
    if (is_readable && has_stream && stream_start < input_size)
        pwrite(descriptor, input + stream_start, input_size - stream_start, 0);
    return descriptor;
}

static struct handle *new_handle(int is_readable, const char *mode) {
    if (handle_count == MOST_HANDLES)
        leave();
    int low = memory_file(is_readable), descriptor = fcntl(low, F_DUPFD, FIRST_DESCRIPTOR);
    int was_running = is_running;
    is_running = 0;
    close(low);
    FILE *stream = mode ? fdopen(descriptor, mode) : NULL;
    is_running = was_running;
    if (descriptor < 0 || (mode && !stream))
        leave();
    handles[handle_count] = (struct handle){stream, descriptor, 0, 0, current_stack()};
    return &handles[handle_count++];
}

static struct handle *handle_of(FILE *stream, int descriptor) {
    for (struct handle *handle = handles; handle < handles + handle_count; handle++)
        if (stream ? handle->stream == stream : handle->descriptor == descriptor)
            return handle;
    return NULL;
}

static int close_handle(struct handle *handle) {
    if (handle && handle->is_closed) {
        report("double-close", "it was closed before", current_stack());
        leave();
    }
    if (handle)
        handle->is_closed = 1;
    return 0;
}

static void forget_world(void) {
    while (handle_count) {
        struct handle *handle = &handles[--handle_count];
        handle->stream ? fclose(handle->stream) : close(handle->descriptor);
    }
    environment_value = NULL;
    random_turn = 0;
}

void fold_set_rest(size_t at) {
    has_stream = 1;
    stream_start = at;
}

void fold_set_stream(size_t at) {
    fold_set_rest(at);
#ifndef FOLD_SYMCC
    is_running = 0;
    int descriptor = memory_file(1);
    fflush(stdin);
    __fpurge(stdin);
    clearerr(stdin);
    if (descriptor != STDIN_FILENO) {
        dup2(descriptor, STDIN_FILENO);
        close(descriptor);
    }
    is_running = 1;
#endif
}

void *fold_file(void) {
    struct handle *handle = new_handle(1, "r+");
    handle->is_reached = 1;
    return handle->stream;
}

static FILE *open_stream(const char *path, const char *mode) {
    fold_sink("path", "fopen", path);
    size_t volatile length = strlen(path); /* a bad pointer must still fault */
    return fails(&failing_calls, ENOENT) ? NULL : new_handle(*mode != 'w', mode)->stream;
}

static int open_descriptor(const char *path, int flags) {
    fold_sink("path", "open", path);
    size_t volatile length = strlen(path);
    return fails(&failing_calls, ENOENT) ? -1 : new_handle(!(flags & O_TRUNC), NULL)->descriptor;
}

WRAP(FILE *, fopen, (const char *path, const char *mode)) {
    if (crash_file && path && strcmp(path, crash_file) == 0)
        is_running = 0; /* the fuzzer saves its input from within the crash */
    OUTSIDE(fopen(path, mode));
    return open_stream(path, mode);
}
WRAP(FILE *, fopen64, (const char *path, const char *mode)) { return __wrap_fopen(path, mode); }
WRAP(FILE *, tmpfile, (void)) { OUTSIDE(tmpfile()); return open_stream("", "w+"); }
WRAP(FILE *, freopen, (const char *path, const char *mode, FILE *stream)) { fold_sink("path", "freopen", path); return stream; }
WRAP(FILE *, freopen64, (const char *path, const char *mode, FILE *stream)) { return __wrap_freopen(path, mode, stream); }
WRAP(int, creat, (const char *path, int mode)) { OUTSIDE(creat(path, mode)); return open_descriptor(path, O_TRUNC); }

#define OPEN(call, ...) \
    va_list rest; \
    va_start(rest, flags); \
    int mode = flags & O_CREAT ? va_arg(rest, int) : 0; \
    va_end(rest); \
    OUTSIDE(call(__VA_ARGS__, flags, mode)); \
    return open_descriptor(path, flags)

WRAP(int, open, (const char *path, int flags, ...)) { OPEN(open, path); }
WRAP(int, open64, (const char *path, int flags, ...)) { OPEN(open64, path); }
WRAP(int, openat, (int folder, const char *path, int flags, ...)) { OPEN(openat, folder, path); }
WRAP(int, openat64, (int folder, const char *path, int flags, ...)) { OPEN(openat64, folder, path); }

WRAP(FILE *, fdopen, (int descriptor, const char *mode)) {
    OUTSIDE(fdopen(descriptor, mode));
    if (fails(&failing_calls, ENOMEM))
        return NULL;
    close_handle(handle_of(NULL, descriptor));
    return new_handle(*mode != 'w', mode)->stream;
}

WRAP(DIR *, opendir, (const char *path)) {
    OUTSIDE(opendir(path));
    fold_sink("path", "opendir", path);
    return fails(&failing_calls, ENOENT) ? NULL : owed(__real_opendir("."));
}

WRAP(int, fclose, (FILE *stream)) {
    if (!is_running || !stream)
        return __real_fclose(stream);
    return close_handle(handle_of(stream, -1));
}

WRAP(int, close, (int descriptor)) { OUTSIDE(close(descriptor)); return close_handle(handle_of(NULL, descriptor)); }

static int describe(struct stat *status) {
    if (fails(&failing_calls, ENOENT))
        return -1;
    memset(status, 0, sizeof *status);
    status->st_mode = S_IFREG | 0600;
    status->st_size = has_stream && stream_start < input_size ? input_size - stream_start : 0;
    return 0;
}

WRAP(int, stat, (const char *path, struct stat *status)) { OUTSIDE(stat(path, status)); return describe(status); }
WRAP(int, stat64, (const char *path, struct stat *status)) { OUTSIDE(stat64(path, status)); return describe(status); }
/* Only paths that need no resolving exist, and the working folder is the root. */
WRAP(char *, realpath, (const char *path, char *room)) {
    OUTSIDE(realpath(path, room));
    char whole[PATH_MAX + 1];
    int length = path ? snprintf(whole, sizeof whole, "/%s/", path + (*path == '/')) : 0;
    if (fails(&failing_calls, ENOENT) || length < 3 || length > PATH_MAX || strstr(whole, "//") ||
        strstr(whole, "/./") || strstr(whole, "/../"))
        return errno = ENOENT, NULL;
    whole[length - 1] = 0;
    return room ? strcpy(room, whole) : __wrap_strdup(whole);
}
WRAP(int, access, (const char *path, int mode)) { OUTSIDE(access(path, mode)); return -fails(&failing_calls, ENOENT); }

/* A descriptor that the harness made up reads as standard input, and swallows what is written. */
WRAP(ssize_t, read, (int descriptor, void *into, size_t size)) {
    OUTSIDE(read(descriptor, into, size));
    if (fails(&failing_calls, EIO))
        return -1;
    return __real_read(handle_of(NULL, descriptor) ? descriptor : STDIN_FILENO, into, size);
}

WRAP(ssize_t, write, (int descriptor, const void *from, size_t size)) {
    static int nowhere = -1;
    OUTSIDE(write(descriptor, from, size));
    if (nowhere < 0)
        nowhere = __real_open("/dev/null", O_WRONLY);
    return __real_write(handle_of(NULL, descriptor) ? descriptor : nowhere, from, size);
}

WRAP(int, socket, (int family, int type, int protocol)) { return is_running ? open_descriptor("", 0) : -1; }
WRAP(int, accept, (int listener, void *peer, void *size)) { return __wrap_socket(0, 0, 0); }
WRAP(int, connect, (int descriptor, const void *peer, unsigned size)) { return 0; }
WRAP(int, bind, (int descriptor, const void *address, unsigned size)) { return 0; }
WRAP(int, listen, (int descriptor, int queue)) { return 0; }
WRAP(ssize_t, send, (int descriptor, const void *from, size_t size, int flags)) { return __wrap_write(-1, from, size); }
WRAP(ssize_t, recv, (int descriptor, void *into, size_t size, int flags)) { return __wrap_read(descriptor, into, size); }
WRAP(ssize_t, recvfrom, (int descriptor, void *into, size_t size, int flags, void *peer, void *peer_size)) {
    return __wrap_read(descriptor, into, size);
}

void fold_set_environment(const char *value) { environment_value = value; }

WRAP(char *, getenv, (const char *name)) {
    OUTSIDE(getenv(name));
    return fails(&failing_calls, errno) ? NULL : (char *)environment_value;
}
WRAP(char *, secure_getenv, (const char *name)) { return __wrap_getenv(name); }

void fold_set_random_numbers(size_t at) {
    has_random_numbers = 1;
    random_start = at;
}

static uint32_t chance(void) {
    size_t turn = random_turn++;
    if (has_random_numbers && turn < RANDOM_NUMBERS)
        return fold_number(random_start + 4 * turn, 4);
    return (turn + 1) * 2654435761u; /* the same in every run */
}

WRAP(int, rand, (void)) { OUTSIDE(rand()); return chance() & RAND_MAX; }
WRAP(int, rand_r, (unsigned *state)) { return chance() & RAND_MAX; }
WRAP(long, random, (void)) { OUTSIDE(random()); return chance() & RAND_MAX; }
WRAP(long, lrand48, (void)) { return chance() & RAND_MAX; }
WRAP(long, mrand48, (void)) { return (int32_t)chance(); }
WRAP(uint32_t, arc4random, (void)) { return chance(); }

WRAP(void, exit, (int status)) { is_running ? leave() : __real_exit(status); }
WRAP(void, _exit, (int status)) { is_running ? leave() : __real__exit(status); }

#ifndef FOLD_KLEE
/* A target that was never set stands for a handler in the entry's caller. */
#define JUMP(name) { \
        static const jmp_buf unset; \
        mark_as_set(target, sizeof unset); /* `setjmp` leaves some of it alone */ \
        if (is_running && !memcmp(target, unset, sizeof unset)) \
            fold_leave_entry(); \
        __real_##name(target, value); \
    }
WRAP(void, longjmp, (jmp_buf target, int value)) JUMP(longjmp)
WRAP(void, _longjmp, (jmp_buf target, int value)) JUMP(_longjmp)
WRAP(void, siglongjmp, (sigjmp_buf target, int value)) JUMP(siglongjmp)
#endif

WRAP(unsigned, sleep, (unsigned seconds)) { OUTSIDE(sleep(seconds)); return 0; }
WRAP(int, usleep, (unsigned time)) { OUTSIDE(usleep(time)); return 0; }

/* Where a command is looked for, the run goes on as the child, which is the one to start it. */
WRAP(pid_t, fork, (void)) { OUTSIDE(fork()); return watched_sink ? 0 : -1; }
WRAP(pid_t, vfork, (void)) { return __wrap_fork(); }

static int start_program(const char *function, const char *path, char *const *arguments) {
    fold_sink("command", function, path);
    for (int index = 1; arguments && arguments[0] && arguments[index]; index++)
        if (strcmp(arguments[index - 1], "-c") == 0)
            fold_sink("command", function, arguments[index]);
    errno = ENOENT;
    return -1;
}

#define LISTED(function) \
    char *arguments[32] = {first}; \
    va_list rest; \
    va_start(rest, first); \
    for (int index = 1; index < 31 && arguments[index - 1]; index++) \
        arguments[index] = va_arg(rest, char *); \
    va_end(rest); \
    return start_program(function, path, arguments)

WRAP(int, execl, (const char *path, char *first, ...)) { LISTED("execl"); }
WRAP(int, execlp, (const char *path, char *first, ...)) { LISTED("execlp"); }
WRAP(int, execle, (const char *path, char *first, ...)) { LISTED("execle"); }
WRAP(int, execv, (const char *path, char *const *list)) { return start_program("execv", path, list); }
WRAP(int, execvp, (const char *path, char *const *list)) { return start_program("execvp", path, list); }
WRAP(int, execve, (const char *path, char *const *list, void *names)) { return start_program("execve", path, list); }
WRAP(int, execvpe, (const char *path, char *const *list, void *names)) { return start_program("execvpe", path, list); }
WRAP(int, posix_spawn, (void *child, const char *path, void *actions, void *flags, char *const *list)) {
    return start_program("posix_spawn", path, list), ENOENT;
}
WRAP(int, posix_spawnp, (void *child, const char *path, void *actions, void *flags, char *const *list)) {
    return start_program("posix_spawnp", path, list), ENOENT;
}
WRAP(int, system, (const char *command)) { fold_sink("command", "system", command); return 0; }
WRAP(FILE *, popen, (const char *command, const char *mode)) {
    fold_sink("command", "popen", command);
    return is_running ? open_stream("", *mode == 'w' ? "w" : "r") : NULL;
}
WRAP(int, pclose, (FILE *stream)) { return __wrap_fclose(stream); }

#define PATH_SINK(function, ...) OUTSIDE(function(__VA_ARGS__)); fold_sink("path", #function, path); return 0

WRAP(int, unlink, (const char *path)) { PATH_SINK(unlink, path); }
WRAP(int, remove, (const char *path)) { PATH_SINK(remove, path); }
WRAP(int, rmdir, (const char *path)) { PATH_SINK(rmdir, path); }
WRAP(int, chdir, (const char *path)) { PATH_SINK(chdir, path); }
WRAP(int, mkdir, (const char *path, int mode)) { PATH_SINK(mkdir, path, mode); }
WRAP(int, chmod, (const char *path, int mode)) { PATH_SINK(chmod, path, mode); }
WRAP(int, truncate, (const char *path, off_t size)) { PATH_SINK(truncate, path, size); }
WRAP(int, rename, (const char *path, const char *to)) { fold_sink("path", "rename", to); PATH_SINK(rename, path, to); }

/* Too dangerous to be given a fuzzer's paths and numbers. The long names are those of
   `std::filesystem::remove` and `remove_all`. */
#define DOES_NOTHING { return 0; }

WRAP(int, kill, (pid_t process, int number)) DOES_NOTHING
WRAP(int, killpg, (pid_t group, int number)) DOES_NOTHING
WRAP(int, unlinkat, (int folder, const char *path, int flags)) DOES_NOTHING
WRAP(int, renameat, (int folder, const char *path, int to_folder, const char *to)) DOES_NOTHING
WRAP(int, link, (const char *path, const char *to)) DOES_NOTHING
WRAP(int, symlink, (const char *path, const char *to)) DOES_NOTHING
WRAP(int, chown, (const char *path, uid_t owner, gid_t group)) DOES_NOTHING
WRAP(long, _ZNSt10filesystem6removeERKNS_7__cxx114pathE, (void *path)) DOES_NOTHING
WRAP(long, _ZNSt10filesystem6removeERKNS_7__cxx114pathERSt10error_code, (void *path)) DOES_NOTHING
WRAP(long, _ZNSt10filesystem10remove_allERKNS_7__cxx114pathE, (void *path)) DOES_NOTHING
WRAP(long, _ZNSt10filesystem10remove_allERKNS_7__cxx114pathERSt10error_code, (void *path)) DOES_NOTHING

/* AddressSanitizer does not intercept these, but does see the copies that stand for them. */
WRAP(wchar_t *, wmemcpy, (wchar_t *to, const wchar_t *from, size_t count)) { return memcpy(to, from, count * sizeof *to); }
WRAP(wchar_t *, wmemmove, (wchar_t *to, const wchar_t *from, size_t count)) { return memmove(to, from, count * sizeof *to); }
WRAP(wchar_t *, wcscpy, (wchar_t *to, const wchar_t *from)) { return __wrap_wmemcpy(to, from, wcslen(from) + 1); }
WRAP(wchar_t *, wcsncpy, (wchar_t *to, const wchar_t *from, size_t count)) {
    return __wrap_wmemcpy(memset(to, 0, count * sizeof *to), from, wcsnlen(from, count));
}

#define FORMAT(function, call) fold_sink("format", #function, format); return __real_##call
#define FORMAT_LISTED(function, call) \
    va_list rest; \
    fold_sink("format", #function, format); \
    va_start(rest, format); \
    int count = __real_##call; \
    va_end(rest); \
    return count

WRAP(int, vprintf, (const char *format, va_list rest)) { FORMAT(vprintf, vprintf(format, rest)); }
WRAP(int, vfprintf, (FILE *to, const char *format, va_list rest)) { FORMAT(vfprintf, vfprintf(to, format, rest)); }
WRAP(int, vsprintf, (char *to, const char *format, va_list rest)) { FORMAT(vsprintf, vsprintf(to, format, rest)); }
WRAP(int, vsnprintf, (char *to, size_t room, const char *format, va_list rest)) {
    FORMAT(vsnprintf, vsnprintf(to, room, format, rest));
}
WRAP(int, vasprintf, (char **to, const char *format, va_list rest)) {
    fold_sink("format", "vasprintf", format);
    int count = fails(&failing_allocations, ENOMEM) ? -1 : __real_vasprintf(to, format, rest);
    if (count >= 0)
        owed(*to);
    return count;
}
WRAP(int, asprintf, (char **to, const char *format, ...)) {
    va_list rest;
    va_start(rest, format);
    int count = __wrap_vasprintf(to, format, rest);
    va_end(rest);
    return count;
}
WRAP(void, syslog, (int priority, const char *format, ...)) { fold_sink("format", "syslog", format); }
WRAP(void, vsyslog, (int priority, const char *format, va_list rest)) { fold_sink("format", "vsyslog", format); }
#ifndef FOLD_KLEE /* which cannot hand a `va_list` to the C library */
WRAP(int, printf, (const char *format, ...)) { FORMAT_LISTED(printf, vprintf(format, rest)); }
WRAP(int, fprintf, (FILE *to, const char *format, ...)) { FORMAT_LISTED(fprintf, vfprintf(to, format, rest)); }
WRAP(int, sprintf, (char *to, const char *format, ...)) { FORMAT_LISTED(sprintf, vsprintf(to, format, rest)); }
WRAP(int, snprintf, (char *to, size_t room, const char *format, ...)) {
    FORMAT_LISTED(snprintf, vsnprintf(to, room, format, rest));
}
#endif
