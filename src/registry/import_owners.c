/* An import's first pass, in order of owner: each owner keeps one name, and a change made through
 * dibs takes precedence over the file. */
#include "base/error.h"
#include "registry/import.h"
#include "registry/ownership.h"

typedef struct owner_pass {
    dibs_import *import;
    row_list batch;
    row_list stored; /* numbered by the index in `keys` */
    ARRAY(store_key) keys;
    ARRAY(size_t) key_rows; /* the index in `batch` of each key's row */
    arena key_storage;
    buffer owner; /* the previous row's owner, and the name that it keeps */
    buffer kept_name;
} owner_pass;

static dibs_status read_batch(owner_pass *pass, dibs_error *error) {
    row_list_clear(&pass->batch);
    while (pass->batch.rows.count < IMPORT_BATCH_ROWS) {
        listed_row listed;
        TRY(spool_read_next(pass->import->by_owner, &listed, error));
        if (!listed.row.record.name.bytes) {
            break;
        }
        listed.row.record.owner = listed.row.bucket.length ? listed.row.bucket : NO_TEXT;
        listed.row.bucket = NO_TEXT;
        if (!row_list_add(&pass->batch, &listed.row, listed.number)) {
            return FAIL_MEMORY(error);
        }
    }
    return DIBS_OK;
}

static bool add_key(owner_pass *pass, store_key key, size_t row_index) {
    return arena_copy_text(&pass->key_storage, &key.text) && ARRAY_PUSH(&pass->keys, key) &&
           ARRAY_PUSH(&pass->key_rows, row_index);
}

/* The second pass sees one bucket at a time, so a name with two is compared with claims here. */
static dibs_status add_row_keys(owner_pass *pass, size_t row_index, dibs_error *error) {
    const dibs_record *record = &row_list_get(&pass->batch, row_index)->record;
    bool is_added = !record->owner.bytes ||
                    add_key(pass, (store_key){STORE_BY_OWNER, record->owner}, row_index);
    name_buckets buckets = {.count = 1};
    if (!name_is_ascii(record->name)) {
        TRY(rules_compute_buckets(pass->import->txn->rules, record->name, &buckets, error));
    }
    for (size_t i = 0; buckets.count > 1 && i < buckets.count; i++) {
        is_added &=
            add_key(pass, (store_key){STORE_BY_BUCKET, name_get_bucket(&buckets, i)}, row_index);
    }
    return is_added ? DIBS_OK : FAIL_MEMORY(error);
}

static dibs_status find_stored_rows(owner_pass *pass, dibs_error *error) {
    pass->keys.count = pass->key_rows.count = 0;
    arena_clear(&pass->key_storage);
    for (size_t i = 0; !pass->import->is_store_empty && i < pass->batch.rows.count; i++) {
        TRY(add_row_keys(pass, i, error));
    }
    return row_list_find(&pass->stored, pass->import->txn->connection, pass->keys.items,
                         pass->keys.count, error);
}

static bool replace_text(buffer *target, dibs_text text) {
    target->length = 0;
    return buffer_append_text(target, text);
}

/* Sets `*newer_name` if the row's owner has since claimed another name or released this one.
 * Otherwise marks the row if its owner has another name. */
static dibs_status compare_with_owner(owner_pass *pass, listed_row *listed,
                                      const listed_row *stored, size_t stored_count,
                                      dibs_text *newer_name, dibs_error *error) {
    const dibs_record *record = &listed->row.record;
    const dibs_record *owned = NULL;
    bool is_released = false;
    for (size_t i = 0; i < stored_count; i++) {
        const store_row *row = &stored[i].row;
        owned = row->record.state == DIBS_OWNED ? &row->record : owned;
        is_released |= row->record.state == DIBS_COOLING && !row->expired &&
                       text_equal(row->record.name, record->name);
    }
    bool is_first_row = !text_equal(record->owner, buffer_text(&pass->owner));
    if (is_first_row && (!replace_text(&pass->owner, record->owner) ||
                         !replace_text(&pass->kept_name, owned ? owned->name : record->name))) {
        return FAIL_MEMORY(error);
    }
    bool is_kept_name = text_equal(record->name, buffer_text(&pass->kept_name));
    /* Only a claim sets `since` on an owned name. */
    bool is_outdated = is_first_row && !is_kept_name && owned && owned->since;
    if (is_outdated || (is_released && !(owned && is_kept_name))) {
        *newer_name = owned ? owned->name : record->name;
    } else if (!is_kept_name) {
        listed->first_name = buffer_text(&pass->kept_name);
    }
    return DIBS_OK;
}

static dibs_status process_batch(owner_pass *pass, dibs_error *error) {
    const listed_row *stored = pass->stored.rows.items;
    size_t end = 0;
    for (size_t i = 0; i < pass->batch.rows.count; i++) {
        listed_row *listed = &pass->batch.rows.items[i];
        size_t start = end;
        size_t owner_end = end;
        for (; end < pass->stored.rows.count && pass->key_rows.items[stored[end].number] == i;
             end++) {
            owner_end += pass->keys.items[stored[end].number].by == STORE_BY_OWNER;
        }
        dibs_text newer_name = NO_TEXT;
        if (listed->row.record.owner.bytes && listed->row.record.state == DIBS_OWNED) {
            TRY(compare_with_owner(pass, listed, start < end ? &stored[start] : NULL,
                                   owner_end - start, &newer_name, error));
        }
        if (!newer_name.bytes && owner_end < end) {
            TRY(import_find_newer_name(pass->import, &listed->row.record, &stored[owner_end],
                                       end - owner_end, &newer_name, error));
        }
        TRY(newer_name.bytes ? import_report_finding(pass->import, listed, DIBS_FINDING_SUPERSEDED,
                                                     DIBS_REASON_NONE, newer_name, error)
                             : import_spool_by_bucket(pass->import, listed, error));
    }
    return DIBS_OK;
}

static dibs_status process_batches(owner_pass *pass, dibs_error *error) {
    uint64_t total = pass->import->owner_row_count;
    for (uint64_t done = 0; done < total; done += IMPORT_BATCH_ROWS) {
        import_report_progress(pass->import, "matching owners", done, total);
        TRY(read_batch(pass, error));
        TRY(find_stored_rows(pass, error));
        TRY(process_batch(pass, error));
    }
    return DIBS_OK;
}

dibs_status import_resolve_owners(dibs_import *import, dibs_error *error) {
    owner_pass pass = {.import = import};
    dibs_status status = process_batches(&pass, error);
    row_list_free(&pass.batch);
    row_list_free(&pass.stored);
    ARRAY_FREE(&pass.keys);
    ARRAY_FREE(&pass.key_rows);
    arena_free(&pass.key_storage);
    buffer_free(&pass.owner);
    buffer_free(&pass.kept_name);
    return status;
}
