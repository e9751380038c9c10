/* Writes NUL-separated names and ids as CSV in several dialects. Each must read back unchanged. */
#include "formats/cell.h"
#include "lists.h"
#include "names/name.h"

static void append_cell(buffer *table, dibs_text cell, const char *terminator) {
    buffer_append(table, "\"", 1);
    for (size_t i = 0; i < cell.length; i++) {
        buffer_append(table, "\"", cell.bytes[i] == '"');
        buffer_append(table, &cell.bytes[i], 1);
    }
    buffer_append(table, "\"", 1);
    buffer_append(table, terminator, strlen(terminator));
}

/* Excludes line endings, padding, missing values, the header and spreadsheet escapes. */
static bool is_preserved(dibs_text cell) {
    return name_check_storable(cell) == DIBS_REASON_NONE && !text_contains(cell, '\r') &&
           !text_contains(cell, '\n') && cell.length && text_equal(cell_trim(cell), cell) &&
           !text_equal(cell, TEXT("\\N")) && !text_equal(cell, TEXT("name")) &&
           !text_contains(cell, '\'') && !text_starts_with(cell, TEXT("=\""));
}

/* A backslash in tab-delimited text, and sqlite3's line mode, are rejected without --format. */
static bool may_need_format(dibs_text table, char delimiter) {
    return (delimiter == '\t' && text_contains(table, '\\')) || text_find(table, TEXT(" = "));
}

static void require_round_trip(dibs_text rest, const char *start, const char *delimiter,
                               const char *ending) {
    buffer table = {0};
    list_result expected = {0};
    buffer_append(&table, start, strlen(start));
    append_cell(&table, TEXT("id"), delimiter);
    append_cell(&table, TEXT("name"), ending);
    while (rest.length) {
        dibs_record record = {.name = consume_field(&rest, '\0'), .expires = DIBS_FOREVER};
        record.owner = consume_field(&rest, '\0');
        if (is_preserved(record.name) && is_preserved(record.owner)) {
            append_cell(&table, record.owner, delimiter);
            append_cell(&table, record.name, ending);
            export_write_record(&expected.lines, &record);
        }
    }
    list_options options = {.column = "name", .owner_column = "id"};
    if (may_need_format(buffer_text(&table), *delimiter)) {
        options.format = *delimiter == '\t' ? "tsv" : "csv";
    }
    require_result(&table, options, &expected);
    buffer_free(&expected.lines);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    require_round_trip(make_input_text(data, size), "", ",", "\n");
    require_round_trip(make_input_text(data, size), "\xEF\xBB\xBF", ";", "\r\n");
    require_round_trip(make_input_text(data, size), "", "\t", "\r\n");
    return 0;
}
