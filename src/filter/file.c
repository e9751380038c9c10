/* Loads, maps and atomically replaces filter files. With DIBS_FILTER_IO, errno is that of the first
 * failure. */
#include "filter/format.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

static void close_keeping_errno(int fd) {
    int error_number = errno;
    close(fd);
    errno = error_number;
}

static dibs_filter_status fail_with_errno(int error_number) {
    errno = error_number;
    return DIBS_FILTER_IO;
}

static dibs_filter_status read_file(void *context, void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = read(*(int *)context, (uint8_t *)bytes + done, size - done);
        if (count == 0) {
            return DIBS_FILTER_TRUNCATED;
        }
        if (count < 0 && errno != EINTR) {
            return DIBS_FILTER_IO;
        }
        done += count > 0 ? (size_t)count : 0;
    }
    return DIBS_FILTER_OK;
}

static dibs_filter_status write_file(void *context, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = write(*(int *)context, (const uint8_t *)bytes + done, size - done);
        if (count < 0 && errno != EINTR) {
            return DIBS_FILTER_IO;
        }
        done += count > 0 ? (size_t)count : 0;
    }
    return DIBS_FILTER_OK;
}

static dibs_filter_status load_by_reading(dibs_filter **filter, int fd,
                                          const struct stat *metadata) {
    uint64_t size = S_ISREG(metadata->st_mode) ? (uint64_t)metadata->st_size : UNKNOWN_SIZE;
    return load_from_reader(filter, read_file, &fd, size);
}

static dibs_filter_status load_by_mapping(dibs_filter **filter, int fd,
                                          const struct stat *metadata) {
    if (!S_ISREG(metadata->st_mode)) {
        return fail_with_errno(S_ISDIR(metadata->st_mode) ? EISDIR : ENODEV);
    }
    size_t size = (size_t)metadata->st_size;
    if (size == 0) {
        return DIBS_FILTER_NOT_A_FILTER;
    }
    void *mapping = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (mapping == MAP_FAILED) {
        return errno == ENOMEM ? DIBS_FILTER_NO_MEMORY : DIBS_FILTER_IO;
    }
    dibs_filter_status status = load_from_mapping(filter, mapping, size);
    if (status != DIBS_FILTER_OK) {
        munmap(mapping, size);
    }
    return status;
}

static dibs_filter_status open_and_load(dibs_filter **filter, const char *path,
                                        dibs_filter_status (*load_file)(dibs_filter **, int,
                                                                        const struct stat *)) {
    *filter = NULL;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return DIBS_FILTER_IO;
    }
    struct stat metadata;
    dibs_filter_status status =
        fstat(fd, &metadata) == 0 ? load_file(filter, fd, &metadata) : DIBS_FILTER_IO;
    close_keeping_errno(fd);
    return status;
}

dibs_filter_status dibs_filter_load(dibs_filter **filter, const char *path) {
    return open_and_load(filter, path, load_by_reading);
}

dibs_filter_status dibs_filter_map(dibs_filter **filter, const char *path) {
    return open_and_load(filter, path, load_by_mapping);
}

/* Writes, syncs and closes `fd`. Copies the owner and mode from `old` unless it is NULL. */
static dibs_filter_status write_and_close(const dibs_filter *filter, int fd,
                                          const struct stat *old) {
    dibs_filter_status status = DIBS_FILTER_OK;
    /* Only a privileged process may change the owner; otherwise the caller becomes the owner. */
    if (old && ((fchown(fd, old->st_uid, old->st_gid) != 0 && errno != EPERM && errno != EINVAL) ||
                fchmod(fd, old->st_mode & ACCESSPERMS) != 0)) {
        status = DIBS_FILTER_IO;
    }
    if (status == DIBS_FILTER_OK) {
        status = dibs_filter_save_stream(filter, write_file, &fd);
    }
    if (status == DIBS_FILTER_OK && fsync(fd) == 0) {
        return close(fd) == 0 ? DIBS_FILTER_OK : DIBS_FILTER_IO;
    }
    close_keeping_errno(fd);
    return status == DIBS_FILTER_OK ? DIBS_FILTER_IO : status;
}

/* The temporary file is synced before the rename, so a crash leaves the old or the new file. */
static dibs_filter_status replace_file(const dibs_filter *filter, int directory_fd,
                                       const char *name, const struct stat *old) {
    uint64_t suffix;
    if (getentropy(&suffix, sizeof suffix) != 0) {
        return DIBS_FILTER_IO;
    }
    char temporary_name[32];
    (void)snprintf(temporary_name, sizeof temporary_name, ".dibs-%016" PRIx64 ".tmp", suffix);
    int fd = openat(directory_fd, temporary_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                    old ? 0600 : 0666);
    if (fd < 0) {
        return DIBS_FILTER_IO;
    }
    dibs_filter_status status = write_and_close(filter, fd, old);
    if (status == DIBS_FILTER_OK &&
        renameat(directory_fd, temporary_name, directory_fd, name) == 0) {
        return fsync(directory_fd) == 0 ? DIBS_FILTER_OK : DIBS_FILTER_IO;
    }
    int error_number = errno;
    unlinkat(directory_fd, temporary_name, 0);
    errno = error_number;
    return status == DIBS_FILTER_OK ? DIBS_FILTER_IO : status;
}

/* Returns the length of the directory part of `path`, including the final slash. */
static int get_directory_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

/* rename() would replace the symlink itself. Unlike realpath(), this accepts a dangling symlink. */
static dibs_filter_status resolve_symlinks(const char *path, char target[PATH_MAX]) {
    enum {
        MAX_SYMLINKS = 40
    };
    int prefix_length = 0;
    char link[PATH_MAX];
    for (int depth = 0; depth < MAX_SYMLINKS; depth++) {
        if (snprintf(target + prefix_length, PATH_MAX - prefix_length, "%s", path) >=
            PATH_MAX - prefix_length) {
            return fail_with_errno(ENAMETOOLONG);
        }
        ssize_t length = readlink(target, link, sizeof link - 1);
        if (length < 0) {
            return errno == EINVAL || errno == ENOENT ? DIBS_FILTER_OK : DIBS_FILTER_IO;
        }
        link[length] = '\0';
        prefix_length = link[0] == '/' ? 0 : get_directory_length(target);
        path = link;
    }
    return fail_with_errno(ELOOP);
}

dibs_filter_status dibs_filter_save(const dibs_filter *filter, const char *path) {
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
        return fail_with_errno(S_ISDIR(old.st_mode) ? EISDIR : ENOTSUP);
    }
    /* rename() ignores the permissions of the file that it replaces. */
    if (exists ? faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0 : errno != ENOENT) {
        return DIBS_FILTER_IO;
    }
    char target[PATH_MAX];
    if (resolve_symlinks(path, target) != DIBS_FILTER_OK) {
        return DIBS_FILTER_IO;
    }
    const char *name = target + get_directory_length(target);
    char parent[PATH_MAX + 1];
    (void)snprintf(parent, sizeof parent, "%.*s.", get_directory_length(target), target);
    int directory_fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory_fd < 0) {
        return DIBS_FILTER_IO;
    }
    dibs_filter_status status = replace_file(filter, directory_fd, name, exists ? &old : NULL);
    close_keeping_errno(directory_fd);
    return status;
}
