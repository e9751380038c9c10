/* Reads a list of names from memory, and records the result as the lines of an export. */
#ifndef FUZZ_LISTS_H
#define FUZZ_LISTS_H

#include "formats/export_format.h"
#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

typedef struct list_result {
    buffer lines;
    uint64_t entry_count;
    uint64_t last_line;
} list_result;

static inline bool is_storable(dibs_text text) {
    return text.length > 0 && text_is_valid_utf8(text);
}

static inline dibs_status append_record(void *context, const dibs_record *record, uint64_t line,
                                        dibs_error *error) {
    list_result *result = context;
    REQUIRE(line > 0 && line >= result->last_line);
    REQUIRE(record->name.bytes && record->state <= DIBS_COOLING);
    /* An import rejects these too. */
    if (!is_storable(record->name) || (record->owner.bytes && !is_storable(record->owner))) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "the name or owner is empty or not UTF-8");
    }
    result->last_line = line;
    result->entry_count++;
    export_write_record(&result->lines, record);
    return DIBS_OK;
}

static inline buffer *begin_entry(list_result *result) {
    result->entry_count++;
    return &result->lines;
}

static inline dibs_status append_setting(void *context, dibs_setting setting, dibs_error *error) {
    (void)error;
    export_write_setting(begin_entry(context), setting);
    return DIBS_OK;
}

static inline dibs_status append_reserved(void *context, dibs_text entry, dibs_error *error) {
    (void)error;
    export_write_reserved(begin_entry(context), entry);
    return DIBS_OK;
}

static inline dibs_status append_account(void *context, const dibs_account *account,
                                         dibs_error *error) {
    (void)error;
    export_write_account(begin_entry(context), account);
    return DIBS_OK;
}

static inline void ignore_notice(const char *format, ...) {
    (void)format;
}

static inline bool read_list(dibs_text content, list_options options, list_result *result) {
    int descriptor = memfd_create("list", 0);
    REQUIRE(pwrite(descriptor, content.bytes, content.length, 0) == (ssize_t)content.length);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", descriptor);
    options.path = path;
    list_sink sink = {result,         ignore_notice,   append_record,
                      append_setting, append_reserved, .add_account = append_account};
    dibs_error error = {0};
    dibs_status status = name_list_read(&options, &sink, &error);
    close(descriptor);
    REQUIRE(status == DIBS_OK || (status != DIBS_ERROR_MEMORY && error.message[0]));
    return status == DIBS_OK;
}

/* Frees `content`. */
static inline void require_result(buffer *content, list_options options,
                                  const list_result *expected) {
    list_result actual = {0};
    REQUIRE(read_list(buffer_text(content), options, &actual));
    REQUIRE(text_equal(buffer_text(&actual.lines), buffer_text(&expected->lines)));
    buffer_free(&actual.lines);
    buffer_free(content);
}

#endif
