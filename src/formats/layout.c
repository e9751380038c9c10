/*
 * Detects a table's layout from a sample of its rows. A row mistaken for a title or a header
 * would leave its name available, so an ambiguous row counts as data, and each choice is reported.
 */
#include "formats/layout.h"

#include "formats/cell.h"

#include <stdlib.h>

enum {
    MAX_TITLE_ROWS = 20
};

/* Sampling, and the delimiter */

/* Leaves the copy's `cells` unset, since the array of cells may still move. */
static bool append_row(sample *head, const row *source) {
    for (size_t i = 0; i < source->count; i++) {
        if (!text_list_append(&head->cells, source->cells[i])) {
            return false;
        }
    }
    head->rows[head->count++] = *source;
    return true;
}

static dibs_status read_rows(text_source preview, dialect syntax, sample *head, dibs_error *error) {
    *head = (sample){0};
    row_reader reader = {.source = &preview, .dialect = syntax};
    dibs_status status = DIBS_OK;
    for (row next; status == DIBS_OK && head->count < SAMPLE_ROWS;) {
        status = rows_next(&reader, &next, error);
        if (status != DIBS_OK || !next.count) {
            break;
        }
        status = append_row(head, &next) ? DIBS_OK : FAIL_MEMORY(error);
    }
    rows_free(&reader);
    for (size_t i = 0, offset = 0; i < head->count; offset += head->rows[i++].count) {
        head->rows[i].cells = head->cells.texts.items + offset;
    }
    return status;
}

dibs_status sample_read(text_source preview, dialect syntax, sample *head, dibs_error *error) {
    dibs_status status = read_rows(preview, syntax, head, error);
    /* A stray quote in the first rows must not prevent the detection of a table. */
    if (status == DIBS_ERROR_FORMAT && syntax.has_quotes && head->count < 2) {
        syntax.has_quotes = false;
        sample_free(head);
        status = read_rows(preview, syntax, head, error);
    }
    return status == DIBS_ERROR_MEMORY || !head->count ? status : DIBS_OK;
}

void sample_free(sample *head) {
    text_list_free(&head->cells);
}

static size_t count_rows_with_width(const sample *head, size_t width) {
    size_t row_count = 0;
    for (size_t i = 0; i < head->count; i++) {
        row_count += head->rows[i].count == width;
    }
    return row_count;
}

/* Returns the most common cell count among the rows with several cells, or 1 if there are none. */
static size_t sample_get_width(const sample *head) {
    size_t width = 1;
    size_t max_row_count = 0;
    for (size_t i = 0; i < head->count; i++) {
        size_t cell_count = head->rows[i].count;
        size_t row_count = cell_count > 1 ? count_rows_with_width(head, cell_count) : 0;
        if (row_count > max_row_count) {
            max_row_count = row_count;
            width = cell_count;
        }
    }
    return width;
}

/* Returns the highest rank of the row's cells as column names. */
static column_rank row_get_header_rank(const row *candidate) {
    column_rank best = COLUMN_UNKNOWN;
    for (size_t i = 0; i < candidate->count; i++) {
        column_rank rank = get_column_rank(candidate->cells[i]);
        best = rank > best ? rank : best;
    }
    return best;
}

/* Scores by header, then uniform width, then width. Returns 0 if the rows are not a table. */
static uint64_t score_table(const sample *head, bool is_unusual_delimiter) {
    size_t width = sample_get_width(head);
    size_t uniform_row_count = count_rows_with_width(head, width);
    size_t split_row_count = head->count - count_rows_with_width(head, 1);
    bool has_header = false;
    for (size_t i = 0; i < head->count && !has_header; i++) {
        has_header = head->rows[i].count > 1 &&
                     row_get_header_rank(&head->rows[i]) != COLUMN_UNKNOWN &&
                     (i == 0 || head->rows[i].count == width);
    }
    bool is_table = 2 * split_row_count >= head->count ||
                    (has_header && (split_row_count > 1 || head->rows[0].count > 1));
    /* Spaces and colons are common in names, so they need better evidence. */
    if (is_unusual_delimiter) {
        is_table = uniform_row_count > 1 && uniform_row_count == head->count &&
                   row_get_header_rank(&head->rows[0]) >= COLUMN_LIKELY;
    }
    if (width == 1 || !is_table) {
        return 0;
    }
    return (uint64_t)has_header << 48 | (uint64_t)uniform_row_count << 32 | width;
}

dibs_status sample_detect_delimiter(text_source preview, char *delimiter, dibs_error *error) {
    uint64_t best = 0;
    *delimiter = '\0';
    for (const char *candidate = "\t;,|: "; *candidate; candidate++) {
        bool is_unusual = *candidate == ':' || *candidate == ' ';
        if (is_unusual && best) {
            break;
        }
        sample head;
        dialect syntax = {.delimiter = *candidate,
                          .has_quotes = true,
                          .may_have_footer = true,
                          .is_fenced = true};
        dibs_status status = sample_read(preview, syntax, &head, error);
        uint64_t score = status == DIBS_OK ? score_table(&head, is_unusual) : 0;
        sample_free(&head);
        TRY(status);
        if (score > best) {
            best = score;
            *delimiter = *candidate;
        }
    }
    return DIBS_OK;
}

/* The header */

static size_t count_nonblank_cells(const row *source) {
    size_t count = 0;
    for (size_t i = 0; i < source->count; i++) {
        count += !cell_is_blank(source->cells[i]);
    }
    return count;
}

static bool is_column_name(const char *option) {
    return option && !cell_is_number(dibs_text_of(option));
}

static bool has_column_name(const row *candidate, const char *option) {
    for (size_t i = 0; is_column_name(option) && i < candidate->count; i++) {
        if (column_names_match(candidate->cells[i], dibs_text_of(option))) {
            return true;
        }
    }
    return false;
}

static bool has_data_values(const row *candidate) {
    for (size_t i = 0; i < candidate->count; i++) {
        if (cell_is_number(candidate->cells[i]) || text_contains(candidate->cells[i], '@')) {
            return true;
        }
    }
    return false;
}

/* "Users of the shop", "Exported:", "# users" or Excel's "sep=". */
static bool is_title_like(const row *candidate) {
    dibs_text first = cell_trim(candidate->cells[0]);
    return cell_is_phrase(first) || text_ends_with(first, TEXT(":")) ||
           text_starts_with(first, TEXT("#")) || text_starts_with(first, TEXT("sep="));
}

/* Returns true if the rows before `index` could be a title, given a header at `index`. */
static bool follows_title(const sample *head, size_t index) {
    const row *header = &head->rows[index];
    bool follows_blank_line = index && header->line > head->rows[index - 1].line + 1;
    for (size_t i = 0; i < index; i++) {
        const row *previous = &head->rows[i];
        bool is_narrower = previous->count < header->count || count_nonblank_cells(previous) == 1;
        if (!(is_narrower && count_nonblank_cells(header) > 1) && !is_title_like(previous) &&
            !(follows_blank_line && index == 1)) {
            return false;
        }
    }
    return true;
}

/* Returns true if a non-blank cell of row `index` has only numbers below it. */
static bool is_above_numeric_column(const sample *head, size_t index) {
    const row *candidate = &head->rows[index];
    for (size_t column_index = 0; index + 2 < head->count && column_index < candidate->count;
         column_index++) {
        size_t next_index = index + 1;
        while (next_index < head->count &&
               cell_is_number(row_get_cell(&head->rows[next_index], column_index))) {
            next_index++;
        }
        if (next_index == head->count && !cell_is_blank(candidate->cells[column_index])) {
            return true;
        }
    }
    return false;
}

static bool is_header_like(const sample *head, size_t index, bool is_tabular) {
    const row *candidate = &head->rows[index];
    column_rank rank = row_get_header_rank(candidate);
    if (count_nonblank_cells(candidate) == 1) {
        /* In a plain list, "login" or "user" is as likely to be a username. */
        return rank == COLUMN_CERTAIN ||
               (is_tabular && rank != COLUMN_UNKNOWN &&
                candidate->count >= sample_get_width(head) &&
                (index + 1 == head->count || count_nonblank_cells(candidate + 1) == 1));
    }
    if (has_data_values(candidate)) {
        return rank == COLUMN_CERTAIN && !cell_is_number(candidate->cells[0]);
    }
    return rank != COLUMN_UNKNOWN || is_above_numeric_column(head, index);
}

/* Returns the index of the first row after the titles, in a table with no detected header. */
static size_t skip_title_rows(const sample *head) {
    size_t width = sample_get_width(head);
    size_t start = 0;
    while (width > 1 && start + 1 < head->count && count_nonblank_cells(&head->rows[start]) == 1 &&
           is_title_like(&head->rows[start])) {
        start++;
    }
    return start;
}

static const row *find_header(const sample *head, const list_options *options, bool is_tabular) {
    if (options->header == HEADER_ABSENT) {
        return NULL;
    }
    size_t search_count = head->count < MAX_TITLE_ROWS ? head->count : MAX_TITLE_ROWS;
    const row *fallback = NULL;
    for (size_t i = 0; i < search_count; i++) {
        const row *candidate = &head->rows[i];
        bool is_named = has_column_name(candidate, options->column) ||
                        has_column_name(candidate, options->owner_column);
        if (!is_named && (is_column_name(options->column) || !follows_title(head, i) ||
                          !is_header_like(head, i, is_tabular))) {
            continue;
        }
        if (count_nonblank_cells(candidate) > 1) {
            return fallback && !follows_title(head, i) ? fallback : candidate;
        }
        fallback =
            fallback ? fallback : candidate; /* a single cell may be a title, such as "Usernames" */
    }
    if (fallback || options->header != HEADER_PRESENT) {
        return fallback;
    }
    return &head->rows[skip_title_rows(head)];
}

/* The columns */

/* Returns the only column that has non-blank cells, or NO_COLUMN. */
static size_t find_sole_column(const row *first, const row *end) {
    size_t index = NO_COLUMN;
    for (const row *current = first; current < end; current++) {
        for (size_t i = 0; i < current->count; i++) {
            if (i != index && !cell_is_blank(current->cells[i])) {
                if (index != NO_COLUMN) {
                    return NO_COLUMN;
                }
                index = i;
            }
        }
    }
    return index;
}

static size_t find_obvious_column(const row *header, const row *end) {
    size_t index = column_names_choose(header->cells, header->count, NULL);
    if (index == NO_COLUMN || get_column_rank(header->cells[index]) > COLUMN_POSSIBLE) {
        return index;
    }
    /* A column called "name" often holds full names. */
    ptrdiff_t phrase_count = 0;
    for (const row *current = header + 1; current < end; current++) {
        phrase_count += cell_is_phrase(row_get_cell(current, index));
    }
    return 4 * phrase_count < end - header ? index : NO_COLUMN;
}

static size_t find_column(const layout *result, const char *requested) {
    if (is_column_name(requested)) {
        return result->header
                   ? column_names_choose(result->header->cells, result->header->count, requested)
                   : NO_COLUMN;
    }
    unsigned long long number = strtoull(requested, NULL, 10);
    return number >= 1 && number <= result->width ? (size_t)number - 1 : NO_COLUMN;
}

/* A single name may have spaces around it. They are padding only if most of the column has them. */
static bool has_padding(const row *first, const row *end, size_t index) {
    size_t cell_count = 0;
    size_t leading_count = 0;
    size_t trailing_count = 0;
    for (const row *current = first; current < end; current++) {
        dibs_text cell = row_get_cell(current, index);
        if (!cell_is_blank(cell)) {
            cell_count++;
            leading_count += text_starts_with(cell, TEXT(" "));
            trailing_count += text_ends_with(cell, TEXT(" "));
        }
    }
    bool follows_delimiters = index > 0 && leading_count > 1 && 2 * leading_count > cell_count;
    return follows_delimiters ||
           (cell_count > 1 && (leading_count == cell_count || trailing_count == cell_count));
}

/* Matches `column -t`, `sqlite3 -column`, a password file, or an id beside a name. */
static bool has_columns(dibs_text line) {
    const char *colon = text_find(line, TEXT(":"));
    const char *space = text_find(line, TEXT(" "));
    if (colon && text_contains(text_slice_from(line, colon - line.bytes + 1), ':')) {
        return true;
    }
    return space && (text_find(line, TEXT("  ")) || text_find(line, TEXT("\" \"")) ||
                     cell_is_number((dibs_text){line.bytes, space - line.bytes}) ||
                     cell_is_number(text_slice_from(line, space - line.bytes)));
}

static bool is_single_quoted(dibs_text name) {
    return name.length > 2 && text_starts_with(name, TEXT("'")) && text_ends_with(name, TEXT("'"));
}

/* With one field per line, the first row looks like a header, and its label recurs. */
static bool repeats_label(const row *source, const layout *result) {
    const row *header = result->header;
    return header && result->width == 2 && result->name.index == 0 &&
           text_equal(row_get_cell(source, 0), row_get_cell(header, 0)) &&
           !text_equal(row_get_cell(source, 1), row_get_cell(header, 1));
}

static dibs_status validate_names(const row *first, const row *end, const layout *result,
                                  dibs_error *error) {
    ptrdiff_t unsplit_count = 0;
    ptrdiff_t quoted_count = 0;
    ptrdiff_t label_count = 0;
    for (const row *current = first; current < end; current++) {
        dibs_text name = cell_trim(row_get_cell(current, result->name.index));
        unsplit_count += result->width == 1 && has_columns(name);
        quoted_count += is_single_quoted(name);
        label_count += repeats_label(current, result);
        if (label_count > 1) {
            return FAIL_AT(
                error, current->line,
                "this has one field per line, as psql's expanded output does; export the "
                "table as CSV");
        }
        if (2 * quoted_count > end - first) {
            return FAIL_AT(error, current->line,
                           "the names are in single quotes, as %.*s is; export the table as CSV, "
                           "or give a --format to keep the quotes",
                           CELL_ARGUMENTS(name));
        }
        if (unsplit_count > 1 && 2 * unsplit_count > end - first) {
            return FAIL_AT(error, current->line,
                           "'%.*s' looks like several columns; export the table as CSV, or give "
                           "--delimiter, or --format lines for one name per line",
                           CELL_ARGUMENTS(name));
        }
    }
    return DIBS_OK;
}

static bool has_apostrophes(const row *first, const row *end, size_t index) {
    ptrdiff_t balance = 0;
    for (const row *current = first; current < end; current++) {
        dibs_text cell = cell_trim(row_get_cell(current, index));
        if (cell.length > 0 && !cell_is_number(cell)) {
            balance += cell.bytes[0] == '\'' && !text_ends_with(cell, TEXT("'")) ? 1 : -1;
        }
    }
    return balance > 0;
}

static void notify_detection(const sample *head, const row *first, const list_options *options,
                             const list_sink *sink, const layout *result) {
    dibs_text cell = cell_trim(row_get_cell(first, result->name.index));
    if (first != head->rows) {
        sink->notify("skipping the title above line %" PRIu64, first->line);
    }
    bool is_ambiguous = options->header == HEADER_UNKNOWN && !is_column_name(options->column);
    if (result->header && !options->column && count_nonblank_cells(first) > 1) {
        sink->notify("reading the names from column %zu, '%.*s'; --column chooses another",
                     result->name.index + 1, CELL_ARGUMENTS(cell));
    } else if (result->header && is_ambiguous) {
        sink->notify("reading '%.*s' on line %" PRIu64
                     " as a header; give --no-header if it is a name",
                     CELL_ARGUMENTS(cell), first->line);
    } else if (is_ambiguous && (get_column_rank(cell) != COLUMN_UNKNOWN ||
                                (result->width > 1 && !has_data_values(first)))) {
        sink->notify("reading '%.*s' on line %" PRIu64
                     " as a name; give --header if it is a header",
                     CELL_ARGUMENTS(cell), first->line);
    }
}

dibs_status layout_detect(const sample *head, const list_options *options, const list_sink *sink,
                          bool is_tabular, layout *result, dibs_error *error) {
    const row *header = find_header(head, options, is_tabular);
    const row *first = header ? header : &head->rows[skip_title_rows(head)];
    const row *end = head->rows + head->count;
    *result = (layout){.first_line = first->line, .header = header, .owner.index = NO_COLUMN};
    result->width = header ? header->count : sample_get_width(head);

    result->name.index =
        options->column ? find_column(result, options->column) : find_sole_column(first, end);
    if (result->name.index == NO_COLUMN && header && !options->column) {
        result->name.index = find_obvious_column(header, end);
    }
    if (result->name.index == NO_COLUMN) {
        return column_names_fail(first->cells, first->count, "column", options->column, error);
    }
    if (options->owner_column) {
        result->owner.index = find_column(result, options->owner_column);
        if (result->owner.index == NO_COLUMN) {
            return column_names_fail(first->cells, first->count, "owner-column",
                                     options->owner_column, error);
        }
    }
    const row *data = header ? header + 1 : first;
    TRY(options->format ? DIBS_OK : validate_names(data, end, result, error));
    result->name.is_padded = has_padding(end - data > 1 ? data : first, end, result->name.index);
    result->owner.is_padded = has_padding(end - data > 1 ? data : first, end, result->owner.index);
    result->name.has_apostrophes = has_apostrophes(data, end, result->name.index);
    result->owner.has_apostrophes = has_apostrophes(data, end, result->owner.index);
    notify_detection(head, first, options, sink, result);
    return DIBS_OK;
}
