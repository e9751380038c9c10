/* Opens, locks, loads and saves a filter in a file or in Redis. */
#include "cli/filter/location.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static dibs_status parse_operand(filter_location *location, const filter_options *options,
                                 size_t operand_index, dibs_error *error) {
    const char *operand = get_operand(options->args, operand_index);
    bool is_remote = remote_filter_is_url(operand);
    *location = (filter_location){
        .operand = operand,
        .name = is_remote ? "the filter in Redis" : operand,
        .is_remote = is_remote,
        .raw_shape = is_remote && options->is_raw ? &options->shape : NULL,
    };
    if (!is_remote && strstr(operand, "://")) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "the scheme of a filter's URL must be redis://");
    }
    if (!*operand || strcmp(operand, "-") == 0) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "a filter is a path or a redis:// URL, not '%s'",
                    operand);
    }
    return DIBS_OK;
}

dibs_status location_open(filter_location *location, const filter_options *options,
                          size_t operand_index, dibs_error *error) {
    TRY(parse_operand(location, options, operand_index, error));
    if (location->is_remote) {
        TRY(remote_filter_open(location->operand, location->raw_shape, &location->remote, error));
        location->name = remote_filter_get_name(location->remote);
        return DIBS_OK;
    }
    struct stat file;
    if (stat(location->operand, &file) == 0 && !S_ISREG(file.st_mode)) {
        return location_load(location, error); /* a pipe cannot be mapped */
    }
    return convert_filter_status(dibs_filter_map(&location->local, location->operand),
                                 location->name, error);
}

dibs_status location_open_target(filter_location *location, const filter_options *options,
                                 size_t operand_index, dibs_error *error) {
    TRY(parse_operand(location, options, operand_index, error));
    if (location->is_remote) {
        return DIBS_OK;
    }
    struct stat file;
    dibs_filter_status status = DIBS_FILTER_NOT_A_FILTER;
    if (stat(location->operand, &file) != 0) {
        status = errno == ENOENT ? DIBS_FILTER_OK : DIBS_FILTER_IO;
    } else if (S_ISREG(file.st_mode)) {
        dibs_filter *existing = NULL;
        status = file.st_size ? dibs_filter_map(&existing, location->operand) : DIBS_FILTER_OK;
        dibs_filter_free(existing);
    }
    if (status == DIBS_FILTER_NOT_A_FILTER) {
        return FAIL(error, DIBS_ERROR_ARGUMENT,
                    "%s is not a filter, so it will not be overwritten: check the argument order",
                    location->name);
    }
    bool is_damaged = status == DIBS_FILTER_TRUNCATED || status == DIBS_FILTER_DAMAGED;
    return is_damaged ? DIBS_OK : convert_filter_status(status, location->name, error);
}

bool location_is_empty(const filter_location *location) {
    if (!location->is_remote) {
        struct stat file;
        return stat(location->operand, &file) != 0 || file.st_size == 0;
    }
    remote_filter *existing;
    dibs_error ignored;
    dibs_status status =
        remote_filter_open(location->operand, location->raw_shape, &existing, &ignored);
    remote_filter_close(existing);
    return status == DIBS_ERROR_NO_STORE;
}

/* Locks the filter file itself, so that no lock file remains. The previous holder may have renamed
 * a new file over the path; the loop then locks that one. */
dibs_status location_lock(filter_location *location, dibs_error *error) {
    while (!location->is_locked && !location->is_remote) {
        int fd = open(location->operand, O_RDWR | O_CLOEXEC);
        if (fd < 0) {
            return errno == ENOENT ? DIBS_OK
                                   : convert_filter_status(DIBS_FILTER_IO, location->name, error);
        }
        struct stat locked;
        struct stat current;
        if (flock(fd, LOCK_EX) != 0 || fstat(fd, &locked) != 0 ||
            stat(location->operand, &current) != 0) {
            dibs_filter_status status = errno == ENOENT ? DIBS_FILTER_OK : DIBS_FILTER_IO;
            dibs_status result = convert_filter_status(status, location->name, error);
            close(fd);
            return result;
        }
        location->lock_fd = fd;
        location->is_locked = locked.st_dev == current.st_dev && locked.st_ino == current.st_ino;
        if (!location->is_locked) {
            close(fd);
        }
    }
    return DIBS_OK;
}

dibs_status location_load(filter_location *location, dibs_error *error) {
    if (!location->is_loaded) {
        dibs_filter_free(location->local);
        location->local = NULL;
        TRY(location->remote
                ? remote_filter_download(location->remote, &location->local, error)
                : convert_filter_status(dibs_filter_load(&location->local, location->operand),
                                        location->name, error));
        location->is_loaded = true;
    }
    return DIBS_OK;
}

dibs_status location_save(filter_location *location, const dibs_filter *filter, dibs_error *error) {
    if (!location->is_remote) {
        TRY(location_lock(location, error));
        return convert_filter_status(dibs_filter_save(filter, location->operand), location->name,
                                     error);
    }
    /* A raw bitmap that is read with a different shape would miss every key. */
    dibs_filter_shape shape = dibs_filter_shape_of(filter);
    if (location->raw_shape && shape.kind == DIBS_FILTER_CLASSIC &&
        dibs_filter_difference(&shape, location->raw_shape)) {
        return FAIL(error, DIBS_ERROR_ARGUMENT,
                    "a raw bitmap does not store its shape, so give this command and every later "
                    "one --bits %" PRIu64 " --hashes %" PRIu32 " --seed %" PRIu64,
                    shape.bits, shape.hashes, shape.seed);
    }
    return remote_filter_upload(location->operand, filter, location->raw_shape != NULL, error);
}

dibs_filter_shape location_get_shape(const filter_location *location) {
    return location->local ? dibs_filter_shape_of(location->local)
                           : remote_filter_get_shape(location->remote);
}

dibs_status location_measure(filter_location *location, dibs_filter_info *info, dibs_error *error) {
    if (location->remote) {
        return remote_filter_measure(location->remote, info, error);
    }
    *info = dibs_filter_measure(location->local);
    return DIBS_OK;
}

void location_close(filter_location *location) {
    if (location->is_locked) {
        close(location->lock_fd);
    }
    dibs_filter_free(location->local);
    remote_filter_close(location->remote);
}
