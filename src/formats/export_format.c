#include "formats/export_format.h"

#include "base/timestamp.h"
#include "formats/cell.h"
#include "formats/record_json.h"

#include <jansson.h>

#define FORMAT_NAME "dibs-export"
#define FORMAT_VERSION 2

static void end_line(buffer *output) {
    json_end_object(output);
    APPEND(output, "\n");
}

void export_write_header(buffer *output) {
    json_begin_object(output, NULL);
    json_write_string(output, "format", FORMAT_NAME);
    json_write_uint(output, "version", FORMAT_VERSION);
    end_line(output);
}

void export_write_setting(buffer *output, dibs_setting setting) {
    json_begin_object(output, NULL);
    json_write_string(output, "policy", setting.key);
    json_write_string(output, "value", setting.value);
    end_line(output);
}

void export_write_reserved(buffer *output, dibs_text entry) {
    json_begin_object(output, NULL);
    json_write_text(output, "reserved", entry);
    end_line(output);
}

void export_write_record(buffer *output, const dibs_record *record) {
    json_begin_object(output, NULL);
    json_write_record_members(output, record);
    if (record->state == DIBS_COOLING || record->since) {
        json_write_timestamp(output, "since", record->since);
    }
    end_line(output);
}

void export_write_account(buffer *output, const dibs_account *account) {
    json_begin_object(output, NULL);
    json_write_text(output, "account", account->owner);
    json_write_text(output, "full_name", account->full_name);
    json_write_text(output, "password_hash", account->password_hash);
    end_line(output);
}

void export_write_trailer(buffer *output, uint64_t entry_count) {
    json_begin_object(output, NULL);
    json_write_uint(output, "end", entry_count);
    end_line(output);
}

/* A fast path for the most common line, an imported name without escapes. */
static bool parse_plain_record(dibs_text rest, dibs_record *record) {
    *record = (dibs_record){.state = DIBS_OWNED};
    return text_consume_prefix(&rest, TEXT("{\"name\":")) &&
           json_consume_plain_string(&rest, &record->name) &&
           text_consume_prefix(&rest, TEXT(",\"owner\":")) &&
           (text_consume_prefix(&rest, TEXT("null")) ||
            json_consume_plain_string(&rest, &record->owner)) &&
           text_equal(rest, TEXT(",\"state\":\"owned\"}"));
}

static const char *get_string(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static bool read_record(const json_t *entry, dibs_record *record) {
    const json_t *owner = json_object_get(entry, "owner");
    dibs_text state = dibs_text_of(get_string(entry, "state"));
    *record = (dibs_record){.name = dibs_text_of(get_string(entry, "name")),
                            .owner = dibs_text_of(json_string_value(owner))};
    while (!text_equal(state, dibs_text_of(dibs_state_name(record->state)))) {
        if (record->state++ == DIBS_COOLING) {
            return false;
        }
    }
    return record->name.bytes && (record->owner.bytes || json_is_null(owner)) &&
           (record->state == DIBS_OWNED ||
            timestamp_parse(get_string(entry, "expires"), &record->expires)) &&
           ((record->state != DIBS_COOLING && !json_object_get(entry, "since")) ||
            timestamp_parse(get_string(entry, "since"), &record->since));
}

typedef struct export_reader {
    const list_sink *sink;
    uint64_t line_count; /* excluding blank lines */
    bool has_trailer;
} export_reader;

static dibs_status read_entry(export_reader *reader, const json_t *entry, uint64_t line,
                              dibs_error *error) {
    const list_sink *sink = reader->sink;
    const json_t *end = json_object_get(entry, "end");
    dibs_setting setting = {get_string(entry, "policy"), get_string(entry, "value")};
    dibs_text reserved = dibs_text_of(get_string(entry, "reserved"));
    dibs_record record;
    if (reader->line_count == 1) {
        json_int_t version = json_integer_value(json_object_get(entry, "version"));
        return version >= 1 && version <= FORMAT_VERSION
                   ? DIBS_OK
                   : FAIL_AT(error, line, "an export of version %lld, which needs a newer dibs",
                             (long long)version);
    }
    if (json_is_integer(end)) {
        reader->has_trailer = true;
        return (uint64_t)json_integer_value(end) == reader->line_count - 2
                   ? DIBS_OK
                   : FAIL_AT(error, line, "the export should have %lld entries, but has %" PRIu64,
                             (long long)json_integer_value(end), reader->line_count - 2);
    }
    if (setting.key && setting.value) {
        return sink->add_setting(sink->context, setting, error);
    }
    dibs_account account = {dibs_text_of(get_string(entry, "account")),
                            dibs_text_of(get_string(entry, "full_name")),
                            dibs_text_of(get_string(entry, "password_hash"))};
    if (account.owner.bytes && account.full_name.bytes && account.password_hash.bytes) {
        return sink->add_account(sink->context, &account, error);
    }
    if (reserved.bytes) {
        return sink->add_reserved(sink->context, reserved, error);
    }
    return read_record(entry, &record) ? sink->add_record(sink->context, &record, line, error)
                                       : FAIL_AT(error, line, "not an entry of an export");
}

static dibs_status read_line(export_reader *reader, dibs_text text, uint64_t line,
                             dibs_error *error) {
    if (reader->has_trailer) {
        return FAIL_AT(error, line, "follows the end of the export");
    }
    reader->line_count++;
    dibs_record record;
    if (parse_plain_record(text, &record)) {
        return reader->sink->add_record(reader->sink->context, &record, line, error);
    }
    json_error_t syntax_error;
    json_t *entry = json_loadb(text.bytes, text.length, JSON_REJECT_DUPLICATES, &syntax_error);
    if (!entry) {
        return FAIL_AT(error, line, "the export is corrupt or truncated: %s", syntax_error.text);
    }
    dibs_status status = read_entry(reader, entry, line, error);
    json_decref(entry);
    return status;
}

bool export_matches_first_line(dibs_text first_line) {
    json_t *start = json_loadb(first_line.bytes, first_line.length, 0, NULL);
    bool is_export = text_equal(dibs_text_of(get_string(start, "format")), TEXT(FORMAT_NAME));
    json_decref(start);
    return is_export;
}

dibs_status export_read(text_source *source, const list_sink *sink, dibs_error *error) {
    if (!sink->add_setting) {
        return FAIL(error, DIBS_ERROR_FORMAT,
                    "this is a dibs export, which only 'dibs import' reads");
    }
    export_reader reader = {.sink = sink};
    for (;;) {
        dibs_text line;
        TRY(source_next(source, &line, error));
        if (!line.bytes) {
            return reader.has_trailer
                       ? DIBS_OK
                       : FAIL_AT(error, source->line, "the export is truncated here");
        }
        if (!cell_is_blank(line)) {
            TRY(read_line(&reader, line, source->line, error));
        }
    }
}
