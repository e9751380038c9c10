/* A child process removes the directory, because no handler runs after SIGKILL or a crash. */
#include "cli/io/temp_directory.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int remove_entry(const char *path, const struct stat *status, int kind,
                        struct FTW *position) {
    (void)status;
    (void)kind;
    (void)position;
    return remove(path);
}

static _Noreturn void remove_after_parent_exits(const char *path, int pipe_fd) {
    /* A signal for the process group, such as Ctrl-C, is meant for the parent. */
    sigset_t all_signals;
    sigfillset(&all_signals);
    sigprocmask(SIG_BLOCK, &all_signals, NULL);
    setsid();
    char byte;
    bool is_pipe_closed = read(pipe_fd, &byte, 1) == 0;
    _exit(is_pipe_closed && nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS) == 0 ? 0 : 1);
}

static bool start_cleanup_process(temp_directory *directory) {
    int pipe_fds[2];
    if (pipe2(pipe_fds, O_CLOEXEC) != 0) {
        return false;
    }
    directory->pipe_fd = pipe_fds[1];
    directory->cleanup_pid = fork();
    if (directory->cleanup_pid <= 0) {
        close(pipe_fds[1]);
    }
    if (directory->cleanup_pid == 0) {
        remove_after_parent_exits(directory->path, pipe_fds[0]);
    }
    close(pipe_fds[0]);
    return directory->cleanup_pid > 0;
}

dibs_status temp_directory_create(temp_directory *directory, dibs_error *error) {
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent ? parent : "/tmp";
    snprintf(directory->path, sizeof directory->path, "%s/dibs-XXXXXX", parent);
    if (!mkdtemp(directory->path)) {
        return FAIL(error, DIBS_ERROR_IO, "cannot create a directory in %s: %s", parent,
                    strerror(errno));
    }
    if (!start_cleanup_process(directory)) {
        error_set(error, DIBS_ERROR_IO, "cannot start a process: %s", strerror(errno));
        rmdir(directory->path);
        return DIBS_ERROR_IO;
    }
    return DIBS_OK;
}

void temp_directory_remove(temp_directory *directory) {
    close(directory->pipe_fd);
    waitpid(directory->cleanup_pid, NULL, 0);
}
