/* jansson parses one item at a time, so memory does not grow with the size of an array. */
#include "formats/json_reader.h"

#include "base/buffer.h"
#include "base/text_list.h"
#include "formats/cell.h"
#include "formats/column_names.h"

#include <jansson.h>

enum {
    SAMPLE_ITEMS = 100,
    MAX_SAMPLE_PATHS = 1000,
    MAX_PATH_DEPTH = 4,
    INTEGER_BYTES = 24,
};

typedef struct parsed_item {
    json_t *value; /* NULL at the end of the input */
    uint64_t line;
} parsed_item;

typedef struct json_reader {
    text_source *source;
    const list_options *options;
    list_sink *sink;
    dibs_text rest; /* the unparsed part of the current line */
    buffer joined;  /* an item that spans lines */
    bool is_in_array;
    text_list paths; /* the dotted paths in the first items */
    dibs_text name_path;
    dibs_text owner_path;
    bool is_name_path_guessed; /* it was chosen only for being the only key */
    bool has_seen_name;
    bool has_seen_owner;
} json_reader;

bool json_matches_first_line(dibs_text line) {
    dibs_text rest = cell_trim(line);
    bool is_array = text_consume_prefix(&rest, TEXT("["));
    rest = cell_trim(rest);
    bool is_object = text_consume_prefix(&rest, TEXT("{"));
    rest = cell_trim(rest);
    return (is_array || is_object) &&
           (!rest.length || rest.bytes[0] == '"' || text_equal(rest, TEXT("]")));
}

/* Splitting the input into items */

/* Returns the nesting depth after `line`, given the depth before it. A JSON string cannot span
 * lines. */
static ptrdiff_t measure_depth(dibs_text line, ptrdiff_t depth) {
    bool is_in_string = false;
    for (size_t i = 0; i < line.length; i++) {
        char byte = line.bytes[i];
        if (is_in_string) {
            i += byte == '\\';
        } else if (byte == '{' || byte == '[') {
            depth++;
        } else if ((byte == '}' || byte == ']') && --depth == 0) {
            break;
        }
        is_in_string ^= byte == '"';
    }
    return depth;
}

/* Extends `rest` with further lines until the object that it starts is closed. */
static dibs_status join_item_lines(json_reader *reader, dibs_error *error) {
    ptrdiff_t depth = measure_depth(reader->rest, 0);
    if (depth <= 0) {
        return DIBS_OK;
    }
    uint64_t first_line = reader->source->line;
    buffer joined = {0};
    dibs_status status = DIBS_OK;
    for (dibs_text line = reader->rest; line.bytes;) {
        buffer_append_text(&joined, line);
        APPEND(&joined, " ");
        if (depth <= 0) {
            break;
        }
        status = joined.length > MAX_ROW_BYTES
                     ? FAIL_AT(error, first_line, "an object is longer than the limit of %d MiB",
                               MAX_ROW_MIB)
                     : source_next(reader->source, &line, error);
        line = status == DIBS_OK ? line : NO_TEXT;
        depth = measure_depth(line, depth);
    }
    buffer_free(&reader->joined);
    reader->joined = joined;
    reader->rest = buffer_text(&joined);
    return status == DIBS_OK && joined.failed ? FAIL_MEMORY(error) : status;
}

/* Advances `rest` to the start of the next item, past the enclosing array's punctuation. */
static dibs_status skip_to_item(json_reader *reader, dibs_error *error) {
    for (;;) {
        reader->rest = cell_trim(reader->rest);
        if (!reader->rest.length) {
            TRY(source_next(reader->source, &reader->rest, error));
            if (!reader->rest.bytes) {
                return reader->is_in_array
                           ? FAIL_AT(error, reader->source->line, "the array is truncated")
                           : DIBS_OK;
            }
            reader->rest = text_strip_bom(reader->rest);
            continue;
        }
        char byte = reader->rest.bytes[0];
        if (byte == '[' && reader->is_in_array) {
            return FAIL_AT(error, reader->source->line,
                           "an array inside an array, where an object should be");
        }
        if (!strchr("[],", byte)) {
            return DIBS_OK;
        }
        reader->is_in_array = byte == ',' ? reader->is_in_array : byte == '[';
        reader->rest = text_slice_from(reader->rest, 1);
    }
}

static dibs_status parse_item(json_reader *reader, parsed_item *item, dibs_error *error) {
    item->value = NULL;
    TRY(skip_to_item(reader, error));
    item->line = reader->source->line;
    if (!reader->rest.bytes) {
        return DIBS_OK;
    }
    TRY(reader->rest.bytes[0] == '{' ? join_item_lines(reader, error) : DIBS_OK);
    json_error_t syntax_error;
    size_t flags = JSON_REJECT_DUPLICATES | JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK;
    item->value = json_loadb(reader->rest.bytes, reader->rest.length, flags, &syntax_error);
    if (!item->value) {
        return FAIL_AT(error, item->line, "invalid JSON: %s", syntax_error.text);
    }
    reader->rest = text_slice_from(reader->rest, (size_t)syntax_error.position);
    return DIBS_OK;
}

/* Choosing the keys */

// NOLINTNEXTLINE(misc-no-recursion): at most MAX_PATH_DEPTH deep
static void collect_paths(text_list *paths, json_t *object, buffer *path, int depth) {
    size_t prefix_length = path->length;
    for (void *member = json_object_iter(object); member && paths->texts.count < MAX_SAMPLE_PATHS;
         member = json_object_iter_next(object, member)) {
        path->length = prefix_length;
        buffer_append_string(path, json_object_iter_key(member));
        json_t *value = json_object_iter_value(member);
        if (json_is_object(value) && depth < MAX_PATH_DEPTH) {
            APPEND(path, ".");
            collect_paths(paths, value, path, depth + 1);
            continue;
        }
        bool is_known = false;
        for (size_t i = 0; i < paths->texts.count && !is_known; i++) {
            is_known = text_equal(paths->texts.items[i], buffer_text(path));
        }
        if (!is_known) {
            text_list_append(paths, buffer_text(path));
        }
    }
}

/* A requested key that the first items lack is taken literally, since later items may have it. */
static dibs_text find_requested_path(const text_array *paths, const char *requested) {
    size_t index = column_names_choose(paths->items, paths->count, requested);
    if (index == NO_COLUMN && cell_is_number(dibs_text_of(requested))) {
        index = strtoull(requested, NULL, 10) - 1;
    }
    return index < paths->count ? paths->items[index] : dibs_text_of(requested);
}

static dibs_status choose_paths(json_reader *reader, const parsed_item *items, size_t count,
                                dibs_error *error) {
    buffer path = {0};
    for (size_t i = 0; i < count; i++) {
        path.length = 0;
        collect_paths(&reader->paths, items[i].value, &path, 1);
    }
    bool is_out_of_memory = path.failed || reader->paths.failed;
    buffer_free(&path);
    TRY(is_out_of_memory ? FAIL_MEMORY(error) : DIBS_OK);
    const text_array *paths = &reader->paths.texts;
    const list_options *options = reader->options;
    reader->owner_path =
        options->owner_column ? find_requested_path(paths, options->owner_column) : TEXT("owner");
    if (options->column) {
        reader->name_path = find_requested_path(paths, options->column);
        return DIBS_OK;
    }
    size_t index = column_names_choose(paths->items, paths->count, NULL);
    reader->is_name_path_guessed = index == NO_COLUMN;
    if (paths->count > 1 && index == NO_COLUMN) {
        return column_names_fail(paths->items, paths->count, "column", NULL, error);
    }
    reader->name_path = paths->count > 0 ? paths->items[index == NO_COLUMN ? 0 : index] : TEXT("");
    if (paths->count > 1) {
        reader->sink->notify("reading the names from '%.*s'; --column chooses another key",
                             CELL_ARGUMENTS(reader->name_path));
    }
    return DIBS_OK;
}

/* Reading the records */

/* A key may itself contain dots, so the whole path is tried at each level. */
static const json_t *find_value(const json_t *object, dibs_text path) {
    for (;;) {
        const json_t *value = json_object_getn(object, path.bytes, path.length);
        const char *dot = value ? NULL : text_find(path, TEXT("."));
        if (!dot) {
            return value;
        }
        object = json_object_getn(object, path.bytes, (size_t)(dot - path.bytes));
        path = text_slice_from(path, (size_t)(dot - path.bytes) + 1);
    }
}

/* A missing, null or blank value sets `text->bytes` to NULL. */
static dibs_status convert_value(const json_t *value, const char *role, uint64_t line,
                                 char digits[INTEGER_BYTES], dibs_text *text, dibs_error *error) {
    *text = NO_TEXT;
    if (json_is_integer(value)) {
        snprintf(digits, INTEGER_BYTES, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
        *text = dibs_text_of(digits);
    } else if (json_is_string(value)) {
        dibs_text string = {json_string_value(value), json_string_length(value)};
        *text = cell_is_blank(string) ? NO_TEXT : string;
    } else if (json_is_array(value) || json_is_object(value)) {
        return FAIL_AT(error, line,
                       "the %s is an array or an object; give a dotted path such as user.id, or "
                       "select the records with jq -c '.users[]'",
                       role);
    } else if (value && !json_is_null(value)) {
        return FAIL_AT(error, line, "the %s is neither a string nor an integer", role);
    }
    return DIBS_OK;
}

static dibs_status read_record(json_reader *reader, parsed_item item, dibs_error *error) {
    const json_t *name = item.value;
    const json_t *owner = NULL;
    if (json_is_object(item.value)) {
        if (reader->is_name_path_guessed && json_object_size(item.value) > 1) {
            return FAIL_AT(error, item.line,
                           "has several keys; select the key of the usernames with --column");
        }
        name = find_value(item.value, reader->name_path);
        owner = find_value(item.value, reader->owner_path);
    }
    reader->has_seen_name |= name != NULL;
    reader->has_seen_owner |= owner != NULL;
    char digits[2][INTEGER_BYTES];
    dibs_record record = {.state = DIBS_OWNED};
    TRY(convert_value(name, "name", item.line, digits[0], &record.name, error));
    TRY(convert_value(owner, "owner", item.line, digits[1], &record.owner, error));
    if (!record.name.bytes) {
        reader->sink->counts.nameless++;
        return DIBS_OK;
    }
    return reader->sink->add_record(reader->sink->context, &record, item.line, error);
}

/* Reads up to SAMPLE_ITEMS items. The first batch also determines the keys. */
static dibs_status read_batch(json_reader *reader, size_t *count, dibs_error *error) {
    parsed_item items[SAMPLE_ITEMS];
    bool is_first = !reader->name_path.bytes;
    dibs_status status = DIBS_OK;
    for (*count = 0; *count < (is_first ? SAMPLE_ITEMS : 1); ++*count) {
        status = parse_item(reader, &items[*count], error);
        if (!items[*count].value) {
            break;
        }
    }
    if (status == DIBS_OK && is_first) {
        status = choose_paths(reader, items, *count, error);
    }
    for (size_t i = 0; i < *count; i++) {
        status = status == DIBS_OK ? read_record(reader, items[i], error) : status;
        json_decref(items[i].value);
    }
    return status;
}

dibs_status json_read(text_source *source, const list_options *options, list_sink *sink,
                      dibs_error *error) {
    json_reader reader = {source, options, .sink = sink};
    dibs_status status = DIBS_OK;
    for (size_t count = 1; status == DIBS_OK && count > 0;) {
        status = read_batch(&reader, &count, error);
    }
    const text_array *paths = &reader.paths.texts;
    if (status == DIBS_OK && options->column && !reader.has_seen_name && paths->count > 0) {
        status = column_names_fail(paths->items, paths->count, "column", options->column, error);
    } else if (status == DIBS_OK && options->owner_column && !reader.has_seen_owner) {
        status = column_names_fail(paths->items, paths->count, "owner-column",
                                   options->owner_column, error);
    }
    buffer_free(&reader.joined);
    text_list_free(&reader.paths);
    return status;
}
