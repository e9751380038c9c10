/* The staging file is in a locked directory beside the store. After a crash, the next process that
 * creates the store removes it. */
#include "store/sqlite/staging.h"

#include "base/error.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static dibs_status fail_to_create(const char *path, dibs_error *error) {
    return FAIL(error, DIBS_ERROR_IO, "cannot create %s: %s", path, strerror(errno));
}

/* Another database's leftover log would be replayed into the new file. */
static bool remove_auxiliary_files(const char *path) {
    static const char *const suffixes[] = {"-wal", "-shm", "-journal"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char auxiliary_path[PATH_MAX + 16];
        snprintf(auxiliary_path, sizeof auxiliary_path, "%s%s", path, suffixes[i]);
        if (unlink(auxiliary_path) != 0 && errno != ENOENT) {
            return false;
        }
    }
    return true;
}

/* Returns a descriptor that holds the lock, or -1. */
static int lock_directory(const char *directory) {
    for (;;) {
        if (mkdir(directory, 0700) != 0 && errno != EEXIST) {
            return -1;
        }
        int lock = open(directory, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        struct stat held;
        struct stat named;
        bool locked = lock >= 0 && flock(lock, LOCK_EX) == 0 && fstat(lock, &held) == 0 &&
                      stat(directory, &named) == 0;
        if (locked && held.st_ino == named.st_ino) {
            return lock;
        }
        /* The previous lock holder removes the directory when it finishes. */
        bool should_retry = locked || errno == ENOENT || errno == EINTR;
        if (lock >= 0) {
            close(lock);
        }
        if (!should_retry) {
            return -1;
        }
    }
}

dibs_status staging_begin(staging_file *self, const char *target, dibs_error *error) {
    /* Unlike realpath, this also resolves a symbolic link to a file that does not exist yet. */
    sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
    if (!vfs ||
        (vfs->xFullPathname(vfs, target, sizeof self->target, self->target) & 0xff) != SQLITE_OK) {
        return fail_to_create(target, error);
    }
    snprintf(self->directory, sizeof self->directory, "%s-draft", self->target);
    snprintf(self->path, sizeof self->path, "%s/dibs-draft.db", self->directory);
    self->lock = lock_directory(self->directory);
    self->is_active = self->lock >= 0;
    bool is_clear = self->is_active && (unlink(self->path) == 0 || errno == ENOENT) &&
                    remove_auxiliary_files(self->path);
    return is_clear ? DIBS_OK : fail_to_create(target, error);
}

static bool copy_permissions(const staging_file *self) {
    struct stat replaced;
    if (stat(self->target, &replaced) != 0) {
        return errno == ENOENT && chmod(self->path, S_IRUSR | S_IWUSR) == 0;
    }
    /* Only a privileged process may give a file away; any other becomes its owner. */
    return (chown(self->path, replaced.st_uid, replaced.st_gid) == 0 || errno == EPERM ||
            errno == EINVAL) &&
           chmod(self->path, replaced.st_mode & (self->is_private ? S_IRWXU : ACCESSPERMS)) == 0;
}

static bool sync_at(int directory, const char *name) {
    int file = openat(directory, name, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    bool synced = fsync(file) == 0;
    close(file);
    return synced;
}

dibs_status staging_publish(const staging_file *self, dibs_error *error) {
    bool is_published = copy_permissions(self) && sync_at(AT_FDCWD, self->path) &&
                        remove_auxiliary_files(self->target) &&
                        rename(self->path, self->target) == 0 && sync_at(self->lock, "..");
    return is_published ? DIBS_OK : fail_to_create(self->target, error);
}

void staging_end(staging_file *self) {
    if (self->is_active) {
        unlink(self->path);
        remove_auxiliary_files(self->path);
        rmdir(self->directory);
        close(self->lock);
        self->is_active = false;
    }
}
