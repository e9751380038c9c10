/* An import's second pass: compares the rows of each bucket with each other and with the store's.
 */
#include "base/error.h"
#include "names/name_set.h"
#include "registry/import_loader.h"
#include "registry/ownership.h"

/* A bucket is held in memory, and every check of one of its names reads all of it. */
#define MAX_BUCKET_NAMES 250000
#define MAX_BUCKET_MIB 8

typedef struct bucket_size {
    size_t names;
    size_t bytes;
} bucket_size;

typedef struct merger {
    dibs_import *import;
    loader loader;
    listed_row next_row; /* the next row from the spool */
    uint64_t done;
    row_list batch;  /* whole buckets */
    row_list stored; /* the stored rows of those buckets */
    ARRAY(store_key) keys;
    size_t kept;                   /* the batch's new rows, which move to its front */
    const listed_row *bucket_rows; /* the stored rows of the current bucket */
    size_t bucket_row_count;
    bool has_claims;        /* some of them were written by a claim, hold or release */
    name_set *bucket_names; /* the bucket's names so far */
} merger;

/* A name's second bucket makes the same decisions, so it reports nothing. */
static dibs_status report_finding(merger *self, const listed_row *listed, dibs_finding finding,
                                  dibs_text other, dibs_error *error) {
    return listed->row.is_secondary ? DIBS_OK
                                    : import_report_finding(self->import, listed, finding,
                                                            DIBS_REASON_NONE, other, error);
}

static dibs_status report_repeat(merger *self, const listed_row *repeat, const store_row *first,
                                 dibs_error *error) {
    dibs_text owner = repeat->row.record.owner;
    return !owner.bytes || row_belongs_to(first, owner) || !first->record.owner.bytes
               ? report_finding(self, repeat, DIBS_FINDING_DUPLICATE, NO_TEXT, error)
               : report_finding(self, repeat, DIBS_FINDING_CONFLICT, first->record.owner, error);
}

static dibs_status add_to_bucket_size(const merger *self, bucket_size *size,
                                      const listed_row *listed, dibs_error *error) {
    const dibs_record *record = &listed->row.record;
    size->names++;
    size->bytes += record->name.length + record->owner.length;
    /* An export is exempt: its store has held this bucket already. */
    if (!self->import->has_policy &&
        (size->names > MAX_BUCKET_NAMES || size->bytes > (size_t)MAX_BUCKET_MIB << 20)) {
        return FAIL(error, DIBS_ERROR_ARGUMENT,
                    "more than %d names, or %d MiB of them, are alike, such as \"%.*s\"",
                    MAX_BUCKET_NAMES, MAX_BUCKET_MIB, TEXT_ARGUMENTS(record->name));
    }
    return DIBS_OK;
}

static dibs_status read_batch(merger *self, dibs_error *error) {
    listed_row *next_row = &self->next_row;
    row_list_clear(&self->batch);
    for (bucket_size size = {0}; next_row->row.record.name.bytes; self->done++) {
        size_t count = self->batch.rows.count;
        const store_row *last = count ? row_list_get(&self->batch, count - 1) : NULL;
        bool same_bucket = last && text_equal(last->bucket, next_row->row.bucket);
        if (!same_bucket && count >= IMPORT_BATCH_ROWS) {
            break;
        }
        size = same_bucket ? size : (bucket_size){0};
        if (same_bucket && last->record.state == next_row->row.record.state &&
            text_equal(last->record.name, next_row->row.record.name)) {
            TRY(report_repeat(self, next_row, last, error));
        } else {
            TRY(add_to_bucket_size(self, &size, next_row, error));
            if (!arena_copy_text(&self->batch.storage, &next_row->first_name) ||
                !row_list_add(&self->batch, &next_row->row, next_row->number)) {
                return FAIL_MEMORY(error);
            }
            /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the row was just added */
            self->batch.rows.items[count].first_name = next_row->first_name;
        }
        TRY(spool_read_next(self->import->by_bucket, next_row, error));
    }
    return DIBS_OK;
}

static size_t find_bucket_end(const row_list *rows, size_t first) {
    size_t end = first + 1;
    while (end < rows->rows.count &&
           text_equal(row_list_get(rows, end)->bucket, row_list_get(rows, first)->bucket)) {
        end++;
    }
    return end;
}

static dibs_status find_stored_rows(merger *self, dibs_error *error) {
    self->keys.count = 0;
    for (size_t i = 0; i < self->batch.rows.count; i = find_bucket_end(&self->batch, i)) {
        store_key key = {STORE_BY_BUCKET, row_list_get(&self->batch, i)->bucket};
        if (!ARRAY_PUSH(&self->keys, key)) {
            return FAIL_MEMORY(error);
        }
    }
    return row_list_find(&self->stored, self->import->txn->connection, self->keys.items,
                         self->keys.count, error);
}

static dibs_status report_rule_violation(merger *self, const listed_row *listed,
                                         dibs_error *error) {
    dibs_answer answer;
    name_buckets buckets;
    TRY(rules_evaluate(self->import->txn->rules, listed->row.record.name, &answer, &buckets,
                       error));
    if (answer.verdict == DIBS_UNDECIDED) {
        return DIBS_OK;
    }
    dibs_finding finding =
        answer.verdict == DIBS_INVALID ? DIBS_FINDING_INVALID : DIBS_FINDING_RESERVED;
    return import_report_finding(self->import, listed, finding, answer.reason, NO_TEXT, error);
}

static dibs_status shares_first_bucket(dibs_text name, dibs_text other, bool *is_shared,
                                       dibs_error *error) {
    name_buckets name_keys;
    name_buckets other_keys;
    TRY(name_compute_buckets(name, &name_keys, error));
    TRY(name_compute_buckets(other, &other_keys, error));
    *is_shared = text_equal(name_get_bucket(&name_keys, 0), name_get_bucket(&other_keys, 0)) ||
                 text_equal(name_get_bucket(&name_keys, 0),
                            name_get_bucket(&other_keys, other_keys.count - 1));
    return DIBS_OK;
}

static dibs_status report_collision(merger *self, const listed_row *listed, dibs_error *error) {
    dibs_text name = listed->row.record.name;
    name_match match;
    TRY(name_set_match(self->bucket_names, name, &match, error));
    bool is_reported = false;
    if (match.verdict != DIBS_AVAILABLE && listed->row.is_secondary) {
        TRY(shares_first_bucket(name, match.name, &is_reported, error));
    }
    if (match.verdict != DIBS_AVAILABLE && !is_reported) {
        dibs_finding finding =
            match.verdict == DIBS_TAKEN ? DIBS_FINDING_EQUAL : DIBS_FINDING_SIMILAR;
        TRY(import_report_finding(self->import, listed, finding, DIBS_REASON_NONE, match.name,
                                  error));
    }
    return name_set_add(self->bucket_names, name, error);
}

/* The store has an owned name with identical bytes. */
static dibs_status merge_with_owned_row(merger *self, const listed_row *listed,
                                        const store_row *owned, dibs_error *error) {
    dibs_import *import = self->import;
    dibs_text owner = listed->row.record.owner;
    bool has_new_owner = owner.bytes && !row_belongs_to(owned, owner);
    if (listed->row.record.state != DIBS_OWNED && has_new_owner) {
        return report_finding(self, listed, DIBS_FINDING_SUPERSEDED, owned->record.name, error);
    }
    if (has_new_owner && owned->record.owner.bytes) {
        return report_finding(self, listed, DIBS_FINDING_CONFLICT, owned->record.owner, error);
    }
    if (listed->first_name.bytes) {
        TRY(report_finding(self, listed, DIBS_FINDING_SECOND_NAME, listed->first_name, error));
        has_new_owner = false;
    }
    *(has_new_owner ? &import->summary.adopted : &import->summary.unchanged) +=
        !listed->row.is_secondary;
    if (!has_new_owner || import->options.dry_run) {
        return DIBS_OK;
    }
    return transaction_track_write(import->txn,
                                   store_put(import->txn->connection, &listed->row, error));
}

/* `twins` are the stored rows with the same bytes, the owned one first. */
static dibs_status merge_row(merger *self, const listed_row *listed, const listed_row *identical,
                             size_t identical_count, bool is_only_row, dibs_error *error) {
    dibs_import *import = self->import;
    const dibs_record *record = &listed->row.record;
    TRY(rules_check_unicode_version(import->txn->rules, record->name, error));
    if (identical_count && identical[0].row.record.state == DIBS_OWNED) {
        return merge_with_owned_row(self, listed, &identical[0].row, error);
    }
    if (record->state != DIBS_OWNED &&
        (identical_count || record->expires <= import->txn->head.now)) {
        import->summary.unchanged += !listed->row.is_secondary;
        return DIBS_OK;
    }
    dibs_text newer_name = NO_TEXT;
    if (self->has_claims && !listed->row.is_secondary) {
        name_buckets buckets;
        TRY(name_compute_buckets(record->name, &buckets, error));
        if (buckets.count == 1) {
            TRY(import_find_newer_name(import, record, self->bucket_rows, self->bucket_row_count,
                                       &newer_name, error));
        }
    }
    if (newer_name.bytes) {
        return report_finding(self, listed, DIBS_FINDING_SUPERSEDED, newer_name, error);
    }
    /* What remains is expired, or is the owner's own hold. */
    for (size_t i = 0; i < identical_count && !import->options.dry_run; i++) {
        TRY(transaction_track_write(
            import->txn, store_delete(import->txn->connection, &identical[i].row, error)));
    }
    if (record->state == DIBS_OWNED) {
        TRY(listed->row.is_secondary ? DIBS_OK : report_rule_violation(self, listed, error));
        TRY(is_only_row ? DIBS_OK : report_collision(self, listed, error));
    }
    import->summary.added += !listed->row.is_secondary;
    TRY(listed->first_name.bytes
            ? report_finding(self, listed, DIBS_FINDING_SECOND_NAME, listed->first_name, error)
            : DIBS_OK);
    listed_row *kept = &self->batch.rows.items[self->kept++];
    *kept = *listed;
    kept->row.record.owner = kept->first_name.bytes ? NO_TEXT : kept->row.record.owner;
    return DIBS_OK;
}

/* Both lists are sorted by name. */
static dibs_status merge_bucket(merger *self, const listed_row *rows, size_t count,
                                const listed_row *stored, size_t stored_count, dibs_error *error) {
    bool is_only_row = count + stored_count == 1;
    if (!is_only_row) {
        name_set_clear(self->bucket_names);
    }
    bucket_size size = {0};
    self->bucket_rows = stored;
    self->bucket_row_count = stored_count;
    self->has_claims = false;
    for (size_t i = 0; i < stored_count; i++) {
        self->has_claims |=
            stored[i].row.record.state != DIBS_OWNED || stored[i].row.record.since != 0;
        TRY(add_to_bucket_size(self, &size, &stored[i], error));
        if (stored[i].row.record.state == DIBS_OWNED) {
            TRY(name_set_add(self->bucket_names, stored[i].row.record.name, error));
        }
    }
    for (size_t i = 0, first = 0; i < count; i++) {
        dibs_text name = rows[i].row.record.name;
        while (first < stored_count && text_compare(stored[first].row.record.name, name) < 0) {
            first++;
        }
        size_t end = first;
        while (end < stored_count && text_equal(stored[end].row.record.name, name)) {
            end++;
        }
        TRY(end > first ? DIBS_OK : add_to_bucket_size(self, &size, &rows[i], error));
        TRY(merge_row(self, &rows[i], end > first ? &stored[first] : NULL, end - first, is_only_row,
                      error));
    }
    return DIBS_OK;
}

static dibs_status merge_batch(merger *self, dibs_error *error) {
    const listed_row *stored = self->stored.rows.items;
    size_t stored_end = 0;
    self->kept = 0;
    for (size_t first = 0, end, key = 0; first < self->batch.rows.count; first = end, key++) {
        size_t stored_first = stored_end;
        while (stored_end < self->stored.rows.count && stored[stored_end].number == key) {
            stored_end++;
        }
        end = find_bucket_end(&self->batch, first);
        TRY(merge_bucket(self, &self->batch.rows.items[first], end - first,
                         stored ? &stored[stored_first] : NULL, stored_end - stored_first, error));
    }
    self->batch.rows.count = self->kept;
    return DIBS_OK;
}

static dibs_status merge_all(merger *self, dibs_error *error) {
    dibs_import *import = self->import;
    TRY(spool_read_next(import->by_bucket, &self->next_row, error));
    while (self->next_row.row.record.name.bytes) {
        TRY(read_batch(self, error));
        TRY(import->is_store_empty ? DIBS_OK : find_stored_rows(self, error));
        TRY(merge_batch(self, error));
        TRY(import->options.dry_run ? DIBS_OK : loader_add(&self->loader, &self->batch, error));
        import_report_progress(import, "adding names", self->done, import->bucket_rows);
    }
    return DIBS_OK;
}

dibs_status import_merge(dibs_import *import, dibs_error *error) {
    merger self = {.import = import,
                   .bucket_names = name_set_create(&import->txn->rules->config.policy)};
    dibs_status status = self.bucket_names ? DIBS_OK : FAIL_MEMORY(error);
    if (status == DIBS_OK && import->options.dry_run) {
        status = merge_all(&self, error);
    } else if (status == DIBS_OK) {
        status = loader_start(&self.loader, import, error);
        if (status == DIBS_OK) {
            status = loader_finish(&self.loader, merge_all(&self, error), error);
        }
    }
    name_set_free(self.bucket_names);
    row_list_free(&self.batch);
    row_list_free(&self.stored);
    ARRAY_FREE(&self.keys);
    return status;
}
