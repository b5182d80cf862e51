/* Part of fold_runtime.c: the fuzzer goes on past a crash that has been judged.

   Most inputs of a harness may crash on what it did not build, and a new process for each would
   leave no time to search. */

#ifndef FOLD_PLAIN
enum { CALLS_IN_A_NAME = 4 }; /* more would tell recursions apart */

/* Else the sanitizer reports it, and the name says how to pass it next time. */
static void pass_if_known(struct stack stack) {
    char name[NAME_SIZE], line[2 * NAME_SIZE];
    if (!is_running || has_failed || !crash_file)
        return;
    if (is_known(&stack, CALLS_IN_A_NAME, name))
        leave();
    snprintf(line, sizeof line, "Fold: this crash is %s", name);
    say(line);
}

static struct sigaction sanitizer_actions[NSIG];

static void on_signal(int number, siginfo_t *information, void *context) {
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    struct stack stack = current_stack();
#ifdef __x86_64__
    stack.calls[0] = (void *)machine->gregs[REG_RIP];
#else
    stack.calls[0] = (void *)machine->pc;
#endif
    pass_if_known(stack);
    sanitizer_actions[number].sa_sigaction(number, information, context);
}

static void pass_known_signals(void) {
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    int numbers[] = {SIGSEGV, SIGBUS, SIGFPE};
    for (size_t index = 0; index < sizeof numbers / sizeof *numbers; index++)
        sigaction(numbers[index], &action, &sanitizer_actions[numbers[index]]);
}

#define PASSED(call) { pass_if_known(current_stack()); __real_##call; }
#else
#define PASSED(call) { __real_##call; }
#endif

#ifndef FOLD_KLEE /* which has to see these calls itself */
WRAP(void, __assert_fail, (const char *test, const char *file, unsigned line, const char *function))
    PASSED(__assert_fail(test, file, line, function))
WRAP(void, __asan_report_load1, (void *at)) PASSED(__asan_report_load1(at))
WRAP(void, __asan_report_load2, (void *at)) PASSED(__asan_report_load2(at))
WRAP(void, __asan_report_load4, (void *at)) PASSED(__asan_report_load4(at))
WRAP(void, __asan_report_load8, (void *at)) PASSED(__asan_report_load8(at))
WRAP(void, __asan_report_store1, (void *at)) PASSED(__asan_report_store1(at))
WRAP(void, __asan_report_store2, (void *at)) PASSED(__asan_report_store2(at))
WRAP(void, __asan_report_store4, (void *at)) PASSED(__asan_report_store4(at))
WRAP(void, __asan_report_store8, (void *at)) PASSED(__asan_report_store8(at))
#endif
