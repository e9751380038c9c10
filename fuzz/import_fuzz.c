/* Reads arbitrary bytes, with options chosen by the first two. The result must survive an export.
 */
#include "lists.h"

static list_options choose_options(uint8_t first, uint8_t second) {
    static const char *const formats[] = {NULL,      "csv",  "tsv",   "jsonl",
                                          "aligned", "copy", "mysql", "sqlite"};
    static const char *const encodings[] = {NULL, NULL, "windows-1252", "UTF-16LE"};
    static const char *const columns[] = {NULL, "name", "1", "2"};
    static const char *const owners[] = {NULL, "id", "1", "2"};
    return (list_options){
        .format = formats[first & 7],
        .encoding = encodings[first >> 3 & 3],
        .column = columns[second & 3],
        .owner_column = owners[second >> 2 & 3],
        .header = (header_mode)((second >> 4 & 3) % 3),
    };
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    list_result result = {0};
    if (size >= 2 &&
        read_list(make_input_text(data + 2, size - 2), choose_options(data[0], data[1]), &result)) {
        buffer exported = {0};
        export_write_header(&exported);
        buffer_append(&exported, result.lines.bytes, result.lines.length);
        export_write_trailer(&exported, result.entry_count);
        require_result(&exported, (list_options){0}, &result);
    }
    buffer_free(&result.lines);
    return 0;
}
