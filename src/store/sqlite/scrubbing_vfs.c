/*
 * A VFS that zeroes the unallocated area of each index page as it is written to a database file.
 *
 * secure_delete overwrites a deleted cell, but not the stale copies that rebalancing a page leaves
 * between its cell pointers and its cell content. Those would keep erased owner ids in the file.
 * Every table with an owner id is stored in index pages (sqlite.org/fileformat.html).
 */
#include "store/sqlite/sqlite.h"

#include <pthread.h>

enum {
    INTERIOR_INDEX_PAGE = 2,
    LEAF_INDEX_PAGE = 10,
    /* An overflow or freelist page starts with a page number, whose first byte reads as one of
     * these page types from 2^25 on. Files over half that size are not scrubbed. */
    MAX_PAGE_COUNT = 1 << 24,
};

/* Follows the default VFS's file object in memory. */
typedef struct scrubbing_methods {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *original;
} scrubbing_methods;

static sqlite3_vfs *default_vfs;
static sqlite3_vfs scrubbing_vfs;

static size_t load_be16(const uint8_t *bytes) {
    return (size_t)bytes[0] << 8 | bytes[1];
}

/* Returns false unless `page` is an index page whose unallocated area has a nonzero byte. */
static bool find_stale_bytes(const uint8_t *page, size_t *start, size_t *end) {
    size_t cell_count = load_be16(page + 3);
    /* A pointer-map page can start with 2 as well, but then its cell count reads as 0. */
    bool is_interior = page[0] == INTERIOR_INDEX_PAGE && cell_count > 0;
    *start = (is_interior ? 12 : 8) + 2 * cell_count;
    *end = load_be16(page + 5);
    return (is_interior || page[0] == LEAF_INDEX_PAGE) && *start < *end &&
           *end <= SQLITE_PAGE_BYTES &&
           (page[*start] || memcmp(page + *start, page + *start + 1, *end - *start - 1) != 0);
}

static int write_scrubbed(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset) {
    const sqlite3_io_methods *original = ((const scrubbing_methods *)file->pMethods)->original;
    size_t start;
    size_t end;
    sqlite3_int64 file_size;
    if (size != SQLITE_PAGE_BYTES || !find_stale_bytes(bytes, &start, &end) ||
        original->xFileSize(file, &file_size) != SQLITE_OK || file_size / size >= MAX_PAGE_COUNT) {
        return original->xWrite(file, bytes, size, offset);
    }
    uint8_t page[SQLITE_PAGE_BYTES];
    memcpy(page, bytes, sizeof page);
    memset(page + start, 0, end - start);
    return original->xWrite(file, page, size, offset);
}

static int open_file(sqlite3_vfs *vfs, const char *path, sqlite3_file *file, int flags,
                     int *output_flags) {
    (void)vfs;
    int code = default_vfs->xOpen(default_vfs, path, file, flags, output_flags);
    if (code == SQLITE_OK && (flags & SQLITE_OPEN_MAIN_DB)) {
        scrubbing_methods *wrapper = (scrubbing_methods *)((char *)file + default_vfs->szOsFile);
        *wrapper = (scrubbing_methods){*file->pMethods, file->pMethods};
        wrapper->methods.xWrite = write_scrubbed;
        file->pMethods = &wrapper->methods;
    }
    return code;
}

static void register_vfs(void) {
    default_vfs = sqlite3_vfs_find(NULL);
    if (default_vfs) {
        scrubbing_vfs = *default_vfs;
        scrubbing_vfs.zName = "dibs";
        scrubbing_vfs.szOsFile += sizeof(scrubbing_methods);
        scrubbing_vfs.xOpen = open_file;
        sqlite3_vfs_register(&scrubbing_vfs, false);
    }
}

/* SQLite may stay loaded after dlclose has unmapped this library. */
__attribute__((destructor)) static void unregister_vfs(void) {
    if (default_vfs) {
        sqlite3_vfs_unregister(&scrubbing_vfs);
    }
}

const char *sqlite_register_scrubbing_vfs(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_vfs);
    return "dibs";
}
