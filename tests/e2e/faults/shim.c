/*
 * Preloaded into the program under test, to make chosen calls of libc fail.
 *
 * The plan lies in the file that FAULT_PLAN names. It is mapped, so the test can change it while
 * the program runs, and read afterwards how many calls there were. faults.mjs is the other end.
 */
#undef _FORTIFY_SOURCE

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

typedef enum fault {
    NONE,
    KILL,
    FULL_DISK,
    WRITE,
    SYNC,
    READ,
    MEMORY,
    DESCRIPTORS,
} fault;

static struct {
    _Atomic int64_t fault;
    _Atomic int64_t first, last; /* the calls that fail, of those that the fault applies to */
    _Atomic int64_t calls;
    _Atomic int64_t clock_shift_seconds;
} * plan;

#define REPLACEMENT __attribute__((visibility("default")))
#define REAL(function)                                                                             \
    ({                                                                                             \
        static _Atomic(void *) found;                                                              \
        if (!found) {                                                                              \
            found = dlsym(RTLD_NEXT, #function);                                                   \
        }                                                                                          \
        (__typeof__(&(function)))(void *)found;                                                    \
    })

__attribute__((constructor)) static void map_plan(void) {
    int file = open(getenv("FAULT_PLAN") ?: "", O_RDWR);
    void *mapping = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapping == MAP_FAILED) {
        abort();
    }
    close(file);
    plan = mapping;
}

static _Thread_local bool is_exempt __attribute__((tls_model("initial-exec")));

static bool should_fail(fault kind, int cause) {
    if (!plan || is_exempt || plan->fault != kind) {
        return false;
    }
    int64_t call = ++plan->calls;
    if (call < plan->first || call > plan->last) {
        return false;
    }
    errno = cause;
    return true;
}

static void inject_kill(void) {
    if (should_fail(KILL, 0)) {
        raise(SIGKILL);
    }
}

static bool is_file(int descriptor) {
    struct stat about;
    return plan && plan->fault != NONE && fstat(descriptor, &about) == 0 && S_ISREG(about.st_mode);
}

static bool write_fails(int descriptor) {
    return is_file(descriptor) && (should_fail(FULL_DISK, ENOSPC) || should_fail(WRITE, EIO));
}

static bool sync_fails(void) {
    inject_kill();
    return should_fail(SYNC, EIO);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved

/* A kill leaves half of a write behind. */
REPLACEMENT ssize_t pwrite64(int file, const void *bytes, size_t size, off64_t offset) {
    if (should_fail(KILL, 0)) {
        REAL(pwrite64)(file, bytes, size / 2, offset);
        raise(SIGKILL);
    }
    return write_fails(file) ? -1 : REAL(pwrite64)(file, bytes, size, offset);
}

REPLACEMENT ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset) {
    return pwrite64(file, bytes, size, offset);
}

REPLACEMENT ssize_t write(int file, const void *bytes, size_t size) {
    if (is_file(file) && should_fail(KILL, 0)) {
        REAL(write)(file, bytes, size / 2);
        raise(SIGKILL);
    }
    return write_fails(file) ? -1 : REAL(write)(file, bytes, size);
}

REPLACEMENT int ftruncate64(int file, off64_t size) {
    inject_kill();
    return should_fail(WRITE, EIO) ? -1 : REAL(ftruncate64)(file, size);
}

REPLACEMENT int fsync(int file) {
    return sync_fails() ? -1 : REAL(fsync)(file);
}

REPLACEMENT int fdatasync(int file) {
    return sync_fails() ? -1 : REAL(fdatasync)(file);
}

REPLACEMENT int renameat(int from_directory, const char *from, int to_directory, const char *to) {
    inject_kill();
    return should_fail(WRITE, EIO) ? -1 : REAL(renameat)(from_directory, from, to_directory, to);
}

REPLACEMENT int rename(const char *from, const char *to) {
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

REPLACEMENT int unlink(const char *path) {
    inject_kill();
    return should_fail(WRITE, EIO) ? -1 : REAL(unlink)(path);
}

/* How libpq writes to PostgreSQL. */
REPLACEMENT ssize_t send(int socket, const void *bytes, size_t size, int flags) {
    ssize_t sent = REAL(send)(socket, bytes, size, flags);
    inject_kill();
    return sent;
}

REPLACEMENT ssize_t pread64(int file, void *bytes, size_t size, off64_t offset) {
    return should_fail(READ, EIO) ? -1 : REAL(pread64)(file, bytes, size, offset);
}

REPLACEMENT ssize_t pread(int file, void *bytes, size_t size, off_t offset) {
    return pread64(file, bytes, size, offset);
}

REPLACEMENT ssize_t read(int file, void *bytes, size_t size) {
    return is_file(file) && should_fail(READ, EIO) ? -1 : REAL(read)(file, bytes, size);
}

REPLACEMENT int openat(int directory, const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return should_fail(DESCRIPTORS, EMFILE) ? -1 : REAL(openat)(directory, path, flags, mode);
}

REPLACEMENT int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return openat(AT_FDCWD, path, flags, mode);
}

REPLACEMENT int open(const char *path, int flags, ...) __attribute__((alias("open64")));

REPLACEMENT void *malloc(size_t size) {
    return should_fail(MEMORY, ENOMEM) ? NULL : REAL(malloc)(size);
}

REPLACEMENT void *calloc(size_t count, size_t size) {
    return should_fail(MEMORY, ENOMEM) ? NULL : REAL(calloc)(count, size);
}

REPLACEMENT void *realloc(void *old, size_t size) {
    return size && should_fail(MEMORY, ENOMEM) ? NULL : REAL(realloc)(old, size);
}

REPLACEMENT void *aligned_alloc(size_t alignment, size_t size) {
    return should_fail(MEMORY, ENOMEM) ? NULL : REAL(aligned_alloc)(alignment, size);
}

/* A sanitizer calls this in each new thread, and cannot go on without it. */
REPLACEMENT int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes) {
    is_exempt = true;
    int result = REAL(pthread_getattr_np)(thread, attributes);
    is_exempt = false;
    return result;
}

REPLACEMENT int clock_gettime(clockid_t clock, struct timespec *now) {
    int result = REAL(clock_gettime)(clock, now);
    if (plan && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)) {
        now->tv_sec += plan->clock_shift_seconds;
    }
    return result;
}

REPLACEMENT int gettimeofday(struct timeval *restrict now, void *restrict zone) {
    int result = REAL(gettimeofday)(now, zone);
    now->tv_sec += plan ? plan->clock_shift_seconds : 0;
    return result;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
