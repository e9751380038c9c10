/*
 * Parses aligned tables:
 *
 *      id | name      +----+------+     id  name
 *     ----+------     | id | name |     --  ----
 *       1 | kim       +----+------+     1   kim
 *
 * Lines are split at the pipes. If a cell contains a pipe, or the table has none, they are split at
 * the display positions that the border line gives.
 */
#include "formats/aligned_table.h"

#include "formats/cell.h"
#include "formats/column_names.h"

#include <unicode/uchar.h>
#include <unicode/utf8.h>

enum {
    CONTINUATION_ARROW = 0x21b5,
    BOX_HORIZONTAL = 0x2500,
    BOX_VERTICAL = 0x2502,
    BOX_LAST = 0x257f,
};

static UChar32 read_character(dibs_text text, size_t *offset) {
    UChar32 character;
    U8_NEXT_UNSAFE((const uint8_t *)text.bytes, *offset, character);
    return character;
}

static bool is_dash(UChar32 character) {
    return character == '-' || character == ':' || character == BOX_HORIZONTAL;
}

static bool is_pipe(UChar32 character) {
    return character == '|' || character == BOX_VERTICAL;
}

static bool is_junction(UChar32 character) {
    return character == '+' || character == '|' ||
           (character > BOX_HORIZONTAL && character <= BOX_LAST);
}

/* psql prints this instead of a space after a cell that continues on the next line. */
static bool is_continuation_marker(UChar32 character) {
    return character == '+' || character == CONTINUATION_ARROW;
}

static uint32_t get_display_width(UChar32 character) {
    if (character < 0x80) {
        return 1;
    }
    if (U_GET_GC_MASK(character) & (U_GC_MN_MASK | U_GC_ME_MASK | U_GC_CF_MASK)) {
        return 0;
    }
    int width = u_getIntPropertyValue(character, UCHAR_EAST_ASIAN_WIDTH);
    return width == U_EA_WIDE || width == U_EA_FULLWIDTH ? 2 : 1;
}

bool is_border_line(dibs_text line) {
    size_t dash_count = 0;
    for (size_t offset = 0; offset < line.length;) {
        UChar32 character = read_character(line, &offset);
        /* A border has no leading space, unlike a psql row whose cell is dashes. */
        if (!is_dash(character) && !is_junction(character) && (character != ' ' || offset == 1)) {
            return false;
        }
        dash_count += is_dash(character);
    }
    return dash_count >= 2;
}

static bool measure_columns(dibs_text border, aligned_table *table) {
    *table = (aligned_table){0};
    uint32_t position = 0;
    bool is_in_column = false;
    for (size_t offset = 0; offset < border.length; position++) {
        UChar32 character = read_character(border, &offset);
        table->has_frame |= !position && is_junction(character);
        table->has_pipes |= is_junction(character);
        if (is_dash(character)) {
            if (!is_in_column && table->column_count++ == MAX_ALIGNED_COLUMNS) {
                return false;
            }
            table->column_ends[table->column_count - 1] = position + 1;
        }
        is_in_column = is_dash(character);
    }
    return true;
}

static bool starts_with_pipe(dibs_text line) {
    size_t offset = 0;
    return line.length && is_pipe(read_character(line, &offset));
}

/* A line of dashes may also underline a title, or be a name. */
static bool is_header_line(const aligned_table *table, dibs_text previous_line) {
    if (table->has_frame) {
        return starts_with_pipe(previous_line);
    }
    if (table->column_count == 1 && !text_starts_with(previous_line, TEXT(" "))) {
        return get_column_rank(previous_line) != COLUMN_UNKNOWN;
    }
    return !cell_is_blank(previous_line);
}

bool aligned_table_detect(text_source preview, aligned_table *table) {
    dibs_text previous_line = TEXT("");
    for (dibs_text line; preview.line < ALIGNED_DETECTION_LINES && preview_next(&preview, &line);
         previous_line = line) {
        if (!is_border_line(line) || !measure_columns(line, table)) {
            continue;
        }
        if (is_header_line(table, previous_line)) {
            table->first_line = preview.line - 1;
            table->has_header = true;
            return true;
        }
        text_source lookahead = preview;
        dibs_text next_line;
        if (table->has_frame && preview_next(&lookahead, &next_line) &&
            starts_with_pipe(next_line)) {
            table->first_line = lookahead.line;
            /* A border under the first row marks a header, unless it closes the frame. */
            table->has_header = preview_next(&lookahead, &next_line) && is_border_line(next_line) &&
                                preview_next(&lookahead, &next_line) &&
                                (starts_with_pipe(next_line) || is_border_line(next_line));
            return true;
        }
    }
    return false;
}

static void add_cell(text_array *cells, dibs_text line, size_t start, size_t end) {
    cells->items[cells->count++] = cell_trim((dibs_text){line.bytes + start, end - start});
}

/* Splits at every pipe, or by position. Returns true if the number of cells is right. */
static bool split_line(const aligned_table *table, dibs_text line, bool is_by_position,
                       text_array *cells, bool *is_continued) {
    size_t offset = 0;
    if (table->has_frame && !is_pipe(read_character(line, &offset))) {
        return false;
    }
    size_t start = offset;
    size_t column = 0;
    size_t boundary_count = table->column_count - !table->has_frame;
    uint32_t position = table->has_frame;
    UChar32 previous = 0;
    *is_continued = false;
    while (offset < line.length) {
        size_t previous_offset = offset;
        UChar32 character = read_character(line, &offset);
        bool is_boundary = table->has_pipes ? is_pipe(character)
                                            : character == ' ' || is_continuation_marker(character);
        if (is_boundary && (!is_by_position ||
                            (column < boundary_count && position == table->column_ends[column]))) {
            if (column++ == boundary_count) {
                return false;
            }
            add_cell(cells, line, start, previous_offset);
            start = offset;
            *is_continued |= is_continuation_marker(table->has_pipes ? previous : character);
        }
        position += get_display_width(character);
        previous = character;
    }
    if (table->has_frame) {
        return column == boundary_count && cell_is_blank(text_slice_from(line, start));
    }
    bool has_margin = line.bytes[0] == ' ' && (table->has_pipes || table->column_count == 1);
    *is_continued |= is_continuation_marker(previous) &&
                     position == table->column_ends[boundary_count] + !has_margin;
    add_cell(cells, line, start, line.length);
    for (; !table->has_pipes && column < boundary_count && position <= table->column_ends[column];
         column++) {
        add_cell(cells, line, 0, 0);
    }
    return column == boundary_count;
}

bool aligned_table_split(const aligned_table *table, dibs_text line, text_array *cells,
                         bool *is_continued) {
    if (table->has_pipes && split_line(table, line, false, cells, is_continued)) {
        return true;
    }
    cells->count = 0;
    return split_line(table, line, true, cells, is_continued);
}
