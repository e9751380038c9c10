#include "base/thread.h"

#include "base/error.h"

#include <sched.h>
#include <signal.h>
#include <string.h>

dibs_status thread_start(pthread_t *thread, void *(*run)(void *), void *context,
                         dibs_error *error) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code == 0 ? DIBS_OK
                     : FAIL(error, DIBS_ERROR_MEMORY, "cannot start a thread: %s", strerror(code));
}

unsigned get_cpu_count(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}
