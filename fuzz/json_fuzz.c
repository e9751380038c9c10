/* The server's fast JSON reader and the JSON writer agree with jansson. */
#include "base/json_writer.h"
#include "fuzz.h"
#include "server/batch_body.h"

#include <jansson.h>

static dibs_text get_json_text(const json_t *string) {
    REQUIRE(json_is_string(string));
    return (dibs_text){json_string_value(string), json_string_length(string)};
}

static void check_reader(dibs_text body) {
    dibs_text *names = calloc(count_max_names(body, ','), sizeof *names);
    size_t count = split_plain_json(body, names);
    if (count > 0) {
        json_t *tree = json_loadb(body.bytes, body.length, JSON_REJECT_DUPLICATES, NULL);
        json_t *list = json_object_get(tree, "names");
        REQUIRE(json_object_size(tree) == 1 && json_is_array(list));
        REQUIRE(json_array_size(list) == count);
        for (size_t i = 0; i < json_array_size(list); i++) {
            REQUIRE(text_equal(names[i], get_json_text(json_array_get(list, i))));
        }
        json_decref(tree);
    }
    free(names);
}

static void check_writer(dibs_text text) {
    buffer written = {0};
    json_write_text(&written, NULL, text);
    json_t *string =
        json_loadb(written.bytes, written.length, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    REQUIRE(text_equal(get_json_text(string), text) || !text_is_valid_utf8(text));
    json_decref(string);
    buffer_free(&written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_reader(make_input_text(data, size));
    check_writer(make_input_text(data, size));
    return 0;
}
