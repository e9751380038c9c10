#include "cli/commands.h"

#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* cmocka declares a function of the same name. */
#define print_error cmocka_print_error // NOLINT(readability-identifier-naming)
#include <cmocka.h>

static void only_reading_an_undeclared_option_aborts(void **state) {
    (void)state;
    char *argv[] = {(char[]){"dibs"}, (char[]){"verify"}, NULL};
    invocation args;
    dibs_error error;
    assert_int_equal(invocation_parse(all_commands, 2, argv, &args, &error), DIBS_OK);
    assert_true(is_option_declared(&args, "repair") && is_option_declared(&args, "json"));
    assert_false(is_option_declared(&args, "repiar"));
    assert_false(has_option(&args, "repair"));

    pid_t child = fork();
    if (child == 0) {
        signal(SIGABRT, SIG_DFL); /* replaces a sanitizer's handler */
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        _exit(has_option(&args, "repiar"));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    invocation_free(&args);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_reading_an_undeclared_option_aborts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
