/* Starting and synchronizing the library's threads. */
#ifndef DIBS_BASE_THREAD_H
#define DIBS_BASE_THREAD_H

#include <dibs/types.h>

#include <pthread.h>
#include <semaphore.h>

/* Starts a thread with all signals blocked, so that the application receives them. */
dibs_status thread_start(pthread_t *thread, void *(*run)(void *), void *context, dibs_error *error);

/* Retries after EINTR. */
static inline void semaphore_wait(sem_t *semaphore) {
    while (sem_wait(semaphore) != 0) {
    }
}

/* How many cores this process may use. */
unsigned get_cpu_count(void);

#endif
