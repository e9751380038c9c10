/*
 * Detects that the database file was replaced, by `mv` or `cp`. SQLite does not: it would apply the
 * old store's write-ahead log (WAL) to the new file, and corrupt it. The offsets here are from
 * sqlite.org/fileformat.html and sqlite.org/walformat.html.
 *
 * The database is read through SQLite's own descriptor, because closing another descriptor of that
 * file would release this process's POSIX locks.
 */
#include "base/error.h"
#include "base/text.h"
#include "store/sqlite/sqlite.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    READ_VERSION_OFFSET = 19,
    READ_VERSION_WAL = 2,
    INTERIOR_TABLE_PAGE = 5,
    LEAF_TABLE_PAGE = 13,
    MAX_TREE_DEPTH = 8,
    SECTOR_BYTES = 512,
    WAL_HEADER_BYTES = 32,
    FRAME_HEADER_BYTES = 24,
    /* Indexes of words in the WAL index. */
    WAL_SALT = 8,
    WAL_BACKFILLED = 24,
    WAL_BACKFILL_ATTEMPTED = 32,
};

/* The pages from the root of the `log` table to its last leaf, in the database file alone. */
typedef struct log_path {
    size_t depth;
    uint32_t page_numbers[MAX_TREE_DEPTH];
    uint8_t pages[MAX_TREE_DEPTH]
                 [SQLITE_PAGE_BYTES + 32]; /* padded for a cell at a corrupt offset */
} log_path;

static uint64_t load_big_endian(const uint8_t *bytes, size_t size) {
    return text_load_be64((dibs_text){(const char *)bytes, size}, 0) >> (64 - 8 * size);
}

static uint64_t consume_varint(const uint8_t **cursor) {
    uint64_t value = 0;
    for (int i = 0; i < 8; i++) {
        value = value << 7 | (**cursor & 0x7F);
        if (*(*cursor)++ < 0x80) {
            break;
        }
    }
    return value;
}

/* Returns the last log position in the database file alone, or 0 if it cannot be read. */
static int64_t read_last_position(const sqlite_store *self, uint32_t root_page, log_path *path) {
    sqlite3_file *file = sqlite_get_main_file(self);
    for (uint32_t number = root_page; number > 1 && path->depth < MAX_TREE_DEPTH;) {
        uint8_t *page = path->pages[path->depth];
        if (file->pMethods->xRead(file, page, SQLITE_PAGE_BYTES,
                                  (int64_t)(number - 1) * SQLITE_PAGE_BYTES) != SQLITE_OK) {
            break;
        }
        path->page_numbers[path->depth++] = number;
        size_t cell_count = load_big_endian(page + 3, 2);
        if (page[0] == LEAF_TABLE_PAGE && cell_count > 0 && cell_count < SQLITE_PAGE_BYTES / 4) {
            const uint8_t *cell =
                page + load_big_endian(page + 6 + 2 * cell_count, 2) % SQLITE_PAGE_BYTES;
            consume_varint(&cell); /* the payload's size precedes the rowid */
            return (int64_t)consume_varint(&cell);
        }
        number = page[0] == INTERIOR_TABLE_PAGE ? (uint32_t)load_big_endian(page + 8, 4) : 0;
    }
    return 0;
}

typedef struct wal_summary {
    int64_t commit_count;
    bool is_checkpointed; /* the database file has the WAL's version of a page on the path */
    bool may_be_torn;     /* it has the first or the last sector of such a version */
} wal_summary;

static wal_summary scan_wal(int wal, const log_path *path) {
    wal_summary summary = {0};
    uint8_t header[WAL_HEADER_BYTES];
    uint8_t frame[FRAME_HEADER_BYTES + SQLITE_PAGE_BYTES];
    bool has_header = read(wal, header, sizeof header) == sizeof header;
    /* Frames with another salt are left over from before the WAL restarted. */
    while (has_header && !summary.is_checkpointed &&
           read(wal, frame, sizeof frame) == sizeof frame &&
           memcmp(frame + 8, header + 16, 8) == 0) {
        summary.commit_count += load_big_endian(frame + 4, 4) != 0;
        for (size_t i = 0; i < path->depth; i++) {
            const uint8_t *page = frame + FRAME_HEADER_BYTES;
            size_t last = SQLITE_PAGE_BYTES - SECTOR_BYTES;
            if (load_big_endian(frame, 4) == path->page_numbers[i]) {
                summary.is_checkpointed |= memcmp(page, path->pages[i], SQLITE_PAGE_BYTES) == 0;
                summary.may_be_torn |=
                    memcmp(page, path->pages[i], SECTOR_BYTES) == 0 ||
                    memcmp(page + last, path->pages[i] + last, SECTOR_BYTES) == 0;
            }
        }
    }
    return summary;
}

static bool contains_commit_id(const log_path *path, int64_t commit_id) {
    /* SQLite stores a small integer in fewer bytes, but almost never in fewer than six. */
    uint64_t bytes = htobe64((uint64_t)commit_id);
    return memmem(path->pages[path->depth - 1], SQLITE_PAGE_BYTES, (const char *)&bytes + 2, 6) !=
           NULL;
}

/* The WAL continues this file if it was checkpointed into it, or if its commits cover the gap
 * between the file's last log entry and the store's, and that entry is in the store's log. */
static dibs_status compare_with_wal(sqlite_store *self, int wal, bool *is_match,
                                    dibs_error *error) {
    int64_t root_page;
    int64_t head_position;
    int64_t commit_id;
    TRY(sqlite_query_integer(self, "SELECT rootpage FROM sqlite_schema WHERE name = 'log'",
                             &root_page, error));
    TRY(sqlite_query_integer(self, "SELECT max(position) FROM log", &head_position, error));
    log_path path = {0};
    int64_t position = read_last_position(self, (uint32_t)root_page, &path);
    wal_summary summary = scan_wal(wal, &path);
    char query[80];
    snprintf(query, sizeof query, "SELECT stamp FROM log WHERE position = %" PRId64, position);
    TRY(sqlite_query_integer(self, query, &commit_id, error));
    if (summary.is_checkpointed || summary.commit_count == 0) {
        *is_match = true;
    } else if (position <= 0 || position > head_position) {
        *is_match = summary.may_be_torn; /* by a crash during a checkpoint, which the WAL repairs */
    } else {
        *is_match = position + summary.commit_count >= head_position &&
                    (commit_id == 0 || contains_commit_id(&path, commit_id));
    }
    return DIBS_OK;
}

static dibs_status fail_replaced(sqlite_store *self, dibs_error *error) {
    self->is_replaced = true;
    return FAIL(
        error, DIBS_ERROR_UNAVAILABLE,
        "%s was replaced, and the old store's write-ahead log would corrupt it; stop whatever "
        "used that store and delete %s, or use 'dibs restore'",
        self->path, sqlite_get_wal_path(self));
}

static bool is_earlier(struct timespec a, struct timespec b) {
    return a.tv_sec != b.tv_sec ? a.tv_sec < b.tv_sec : a.tv_nsec < b.tv_nsec;
}

dibs_status sqlite_validate_wal(sqlite_store *self, dibs_error *error) {
    struct stat wal_file;
    if (stat(sqlite_get_wal_path(self), &wal_file) != 0 || wal_file.st_size == 0) {
        return DIBS_OK;
    }
    sqlite3_file *file = sqlite_get_main_file(self);
    uint8_t read_version = 0;
    if (file->pMethods->xRead(file, &read_version, 1, READ_VERSION_OFFSET) != SQLITE_OK) {
        return FAIL(error, DIBS_ERROR_IO, "cannot read %s: %s", self->path, strerror(errno));
    }
    /* A file from `dibs backup` or VACUUM INTO has never had a WAL. */
    if (read_version != READ_VERSION_WAL) {
        return fail_replaced(self, error);
    }
    if (is_earlier(self->watch.file.st_ctim, wal_file.st_mtim)) {
        return DIBS_OK; /* the file has not changed since the last commit */
    }
    int wal = open(sqlite_get_wal_path(self), O_RDONLY | O_CLOEXEC);
    if (wal < 0) {
        return errno == ENOENT ? DIBS_OK
                               : FAIL(error, DIBS_ERROR_IO, "cannot read %s: %s",
                                      sqlite_get_wal_path(self), strerror(errno));
    }
    /* The transaction keeps checkpoints from passing the head that is compared. */
    bool is_match = false;
    dibs_status status = sqlite_run_script(self, "SAVEPOINT validation", error);
    if (status == DIBS_OK) {
        status = compare_with_wal(self, wal, &is_match, error);
        dibs_error ignored;
        sqlite_run_script(self, "RELEASE validation", &ignored);
    }
    close(wal);
    return (status == DIBS_OK && !is_match) || status == DIBS_ERROR_FORMAT
               ? fail_replaced(self, error)
               : status;
}

__attribute__((no_sanitize("thread"))) static checkpoint_state
read_checkpoint_state(const sqlite_store *self) {
    const volatile uint32_t *words = self->head.wal_index;
    return words ? (checkpoint_state){words[WAL_SALT], words[WAL_BACKFILLED],
                                      words[WAL_BACKFILL_ATTEMPTED]}
                 : (checkpoint_state){0};
}

dibs_status sqlite_detect_replacement(sqlite_store *self, dibs_error *error) {
    file_watch previous = self->watch;
    self->watch.checkpoint = read_checkpoint_state(self);
    const struct stat *file = &self->watch.file;
    bool is_same_file = stat(self->path, &self->watch.file) == 0 &&
                        file->st_ino == previous.file.st_ino &&
                        file->st_dev == previous.file.st_dev;
    bool is_modified = memcmp(&file->st_mtim, &previous.file.st_mtim, sizeof file->st_mtim) != 0 ||
                       file->st_size != previous.file.st_size;
    if (is_same_file && !is_modified && !self->is_replaced) {
        return DIBS_OK;
    }
    /* In WAL mode only a checkpoint writes the database file. */
    checkpoint_state current = read_checkpoint_state(self);
    bool may_be_checkpoint = !self->head.wal_index ||
                             memcmp(&current, &previous.checkpoint, sizeof current) != 0 ||
                             current.attempted_frames > current.backfilled_frames;
    if (is_same_file && may_be_checkpoint && !self->is_replaced) {
        return sqlite_validate_wal(self, error);
    }
    self->is_replaced = true;
    return FAIL(error, DIBS_ERROR_UNAVAILABLE, "%s was deleted or replaced while in use",
                self->path);
}

void sqlite_start_watching(sqlite_store *self) {
    self->watch.checkpoint = read_checkpoint_state(self);
    struct stat file;
    if (stat(self->path, &file) == 0 && file.st_ino == self->watch.file.st_ino) {
        self->watch.file = file;
    }
}
