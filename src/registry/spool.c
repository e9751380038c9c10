/* The encoding: bucket NUL [name NUL state ownerless] line | flags [name NUL] [expires since]
 * [first_name NUL] owner. The sorter's key is the part before the bar. The name is in either the
 * key or the value. */
#include "registry/spool.h"

#include "base/error.h"
#include "base/text.h"

enum {
    STATE_MASK = 3,
    IS_SECONDARY = 4,
    NAME_IN_KEY = 8,
    HAS_TIMES = 16,
    HAS_FIRST_NAME = 32,
};

static char *write_string(char *cursor, dibs_text text) {
    cursor = mempcpy(cursor, text.bytes, text.length);
    *cursor = '\0';
    return cursor + 1;
}

static dibs_status add_row(sorter *spool, const listed_row *listed, int flags, dibs_error *error) {
    const dibs_record *record = &listed->row.record;
    char bytes[SORTER_RECORD_BYTES];
    if (listed->row.bucket.length + record->name.length + record->owner.length +
            listed->first_name.length >
        sizeof bytes - 64) {
        return FAIL(error, DIBS_ERROR_FORMAT, "the store is damaged: a row is too long");
    }
    char *cursor = write_string(bytes, listed->row.bucket);
    if (flags & NAME_IN_KEY) {
        cursor = write_string(cursor, record->name);
        *cursor++ = (char)record->state;
        *cursor++ = (char)(!record->owner.bytes || listed->first_name.bytes);
    }
    uint64_t line = htobe64(listed->number);
    char *value = mempcpy(cursor, &line, sizeof line);

    bool has_times = record->state != DIBS_OWNED || record->since;
    *value = (char)(flags | (record->state & STATE_MASK) |
                    (listed->row.is_secondary ? IS_SECONDARY : 0) | (has_times ? HAS_TIMES : 0) |
                    (listed->first_name.bytes ? HAS_FIRST_NAME : 0));
    cursor = flags & NAME_IN_KEY ? value + 1 : write_string(value + 1, record->name);
    if (has_times) {
        int64_t times[] = {record->expires, record->since};
        cursor = mempcpy(cursor, times, sizeof times);
    }
    cursor = listed->first_name.bytes ? write_string(cursor, listed->first_name) : cursor;
    if (record->owner.bytes) {
        cursor = mempcpy(cursor, record->owner.bytes, record->owner.length);
    }
    return sorter_add(spool, (dibs_text){bytes, (size_t)(value - bytes)},
                      (dibs_text){value, (size_t)(cursor - value)}, error);
}

dibs_status spool_add_by_line(sorter *spool, const listed_row *listed, dibs_error *error) {
    return add_row(spool, listed, 0, error);
}

dibs_status spool_add_by_key(sorter *spool, const listed_row *listed, dibs_error *error) {
    return add_row(spool, listed, NAME_IN_KEY, error);
}

dibs_status spool_read_next(sorter *spool, listed_row *listed, dibs_error *error) {
    dibs_text key;
    dibs_text value;
    *listed = (listed_row){.row.record.expires = DIBS_FOREVER};
    TRY(sorter_next(spool, &key, &value, error));
    if (!key.bytes) {
        return DIBS_OK;
    }
    dibs_record *record = &listed->row.record;
    const char *cursor = value.bytes;
    int flags = (unsigned char)*cursor++;
    memcpy(&listed->number, key.bytes + key.length - sizeof listed->number, sizeof listed->number);
    listed->number = be64toh(listed->number);
    listed->row.bucket = dibs_text_of(key.bytes);
    listed->row.is_secondary = flags & IS_SECONDARY;
    record->state = (dibs_state)(flags & STATE_MASK);
    record->name =
        dibs_text_of(flags & NAME_IN_KEY ? key.bytes + listed->row.bucket.length + 1 : cursor);
    cursor += flags & NAME_IN_KEY ? 0 : record->name.length + 1;
    if (flags & HAS_TIMES) {
        memcpy(&record->expires, cursor, sizeof record->expires);
        memcpy(&record->since, cursor + sizeof record->expires, sizeof record->since);
        cursor += sizeof record->expires + sizeof record->since;
    }
    if (flags & HAS_FIRST_NAME) {
        listed->first_name = dibs_text_of(cursor);
        cursor += listed->first_name.length + 1;
    }
    size_t owner_length = (size_t)(value.bytes + value.length - cursor);
    record->owner = owner_length ? (dibs_text){cursor, owner_length} : NO_TEXT;
    return DIBS_OK;
}
