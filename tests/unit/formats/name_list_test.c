/* Lists of names, as people and databases save them. */
#include "base/buffer.h"
#include "base/text.h"
#include "formats/name_list.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

static dibs_status append_record(void *actual, const dibs_record *record, uint64_t line,
                                 dibs_error *error) {
    (void)line;
    (void)error;
    buffer_append(actual, record->name.bytes, record->name.length);
    if (record->owner.bytes) {
        buffer_append(actual, ">", 1);
        buffer_append(actual, record->owner.bytes, record->owner.length);
    }
    buffer_append(actual, "/", 1);
    return DIBS_OK;
}

static void ignore_notice(const char *format, ...) {
    (void)format;
}

static dibs_status read_list(dibs_text content, list_options options, buffer *actual,
                             dibs_error *error) {
    int descriptor = memfd_create("list", 0);
    assert_int_equal(pwrite(descriptor, content.bytes, content.length, 0), content.length);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", descriptor);
    options.path = path;
    list_sink sink = {actual, ignore_notice, .add_record = append_record};
    dibs_status status = name_list_read(&options, &sink, error);
    close(descriptor);
    buffer_append(actual, "", 1);
    return status;
}

/* `expected` is "name>owner/" or "name/" for each row. */
static void expect_names(dibs_text content, const char *expected, list_options options) {
    buffer actual = {0};
    dibs_error error;
    if (read_list(content, options, &actual, &error) != DIBS_OK) {
        fail_msg("%.200s\nerror: %s", content.bytes, error.message);
    }
    assert_string_equal(actual.bytes, expected);
    buffer_free(&actual);
}

static void expect_rejection(dibs_text content, const char *cause, list_options options) {
    buffer actual = {0};
    dibs_error error = {0};
    if (read_list(content, options, &actual, &error) == DIBS_OK || !strstr(error.message, cause)) {
        fail_msg("%.200s\nread: %.200s\nerror: %s", content.bytes, actual.bytes, error.message);
    }
    buffer_free(&actual);
}

#define EXPECT_NAMES(content, expected, ...)                                                       \
    expect_names(TEXT(content), expected, (list_options){.path = NULL, __VA_ARGS__})
#define EXPECT_ERROR(content, cause, ...)                                                          \
    expect_rejection(TEXT(content), cause, (list_options){.path = NULL, __VA_ARGS__})
#define WITH_IDS .owner_column = "id"

static void plain_list_yields_one_name_per_line(void **state) {
    (void)state;
    EXPECT_NAMES("", "");
    EXPECT_NAMES("\n \r\n", "");
    EXPECT_NAMES("kim\r\n\r\n007bond\nnull\n=cmd", "kim/007bond/null/=cmd/");
    EXPECT_NAMES("kim\rlee\r", "kim/lee/");
    EXPECT_NAMES("kim\rlee\n", "kim\rlee/");
    EXPECT_NAMES("kim\rlee\rann\n", "kim/lee/ann/");
    EXPECT_NAMES("bio,username\rx,kim\r\"a\nb\",lee\r\n", "kim/lee/");
    EXPECT_NAMES("\xef\xbb\xbfkim\n\xef\xbb\xbflee\n", "kim/lee/");
    EXPECT_NAMES(" kim\n@lee \nann\n", " kim/@lee /ann/");
    EXPECT_NAMES("kim\nsmith, jo\nlee\n", "kim/smith, jo/lee/");
    EXPECT_NAMES("\"kim\"\n\"a,b\"\n\"open\n5'10\"\n", "kim/a,b/\"open/5'10\"/");
    EXPECT_NAMES("```csv\nusername\nkim\n```\n", "kim/");
    EXPECT_NAMES("user one\nuser two\n", "user one/user two/");
    EXPECT_NAMES("[clan]kim\n---\nlee\n", "[clan]kim/---/lee/");
    EXPECT_NAMES("username\n\"a\",b \n\\N \n", "username/\"a\",b /\\N /", .format = "lines");
}

static void single_column_header_is_skipped_only_if_unambiguous(void **state) {
    (void)state;
    EXPECT_NAMES("User Name\nkim\n", "kim/");
    EXPECT_NAMES("Our users\n\nusername\nkim\n", "kim/");
    EXPECT_NAMES("username,\nkim,\nlee,\n", "kim/lee/");
    EXPECT_NAMES("login\nkim\n", "kim/", .format = "csv");
    EXPECT_NAMES("pseudo\nkim\n", "kim/", .header = HEADER_PRESENT);
    EXPECT_NAMES("pseudo\nkim\n", "kim/", .column = "Pseudo");
    EXPECT_NAMES("login\nkim\n", "login/kim/");
    EXPECT_NAMES("kim\nusername\nlee\n", "kim/username/lee/");
    EXPECT_NAMES("kim\nuser\nlee\n", "kim/user/lee/", .format = "csv");
    EXPECT_NAMES("username\nkim\n", "username/kim/", .header = HEADER_ABSENT);
}

static void delimited_table_yields_names_and_owners(void **state) {
    (void)state;
    EXPECT_NAMES("id,username\n1,kim\n2,\n,lee\n", "kim>1/lee/", WITH_IDS);
    EXPECT_NAMES("ID; User_Name ;score\n1;kim;1,5\n2;lee;2,5\n", "kim>1/lee>2/", WITH_IDS);
    EXPECT_NAMES("id, username\n1, kim\n2, \"l,e\"\n3, ann\n", "kim>1/l,e>2/ann>3/", WITH_IDS);
    EXPECT_NAMES("id,username\n1, kim\n2,lee \n", " kim>1/lee >2/", WITH_IDS);
    EXPECT_NAMES("sep=;\nid;username\n1;kim\n", "kim>1/", WITH_IDS);
    EXPECT_NAMES("Users,,\nAs of:,2027-01-04,\n,,\nid,login,x\n1,kim,\n,,\n", "kim>1/", WITH_IDS);
    EXPECT_NAMES("Usernames\nid,username\n1,kim\n", "kim>1/", WITH_IDS);
    EXPECT_NAMES("bio,username\n\"a\n\"\"b\"\",c\",kim\nx,lee\n", "kim/lee/");
    EXPECT_NAMES("id,username\n1,kim\nid,username\n2,lee\n", "kim/lee/");
    EXPECT_NAMES("username,email,x\nkim,k@a.example,\nlee\nann,,,,\n", "kim/lee/ann/");
    EXPECT_NAMES("username:id\nkim:1\nlee:2\n", "kim/lee/");
    EXPECT_NAMES("kim:1\nlee:2\n", "kim>1/lee>2/", .delimiter = ':', .column = "1",
                 .owner_column = "2");
}

static void quoted_cells_keep_delimiters_quotes_and_spaces(void **state) {
    (void)state;
    EXPECT_NAMES("id,username\n\"1\",\"a,\"\"b\"\"\"\n\"2\",\"\"\n\"\",\" c\"\n", "a,\"b\">1/ c/",
                 WITH_IDS);
    EXPECT_NAMES("username,id\n\"kim\" ,1\n\"a\n\nb\",\n", "kim>1/a\n\nb/", WITH_IDS);
    EXPECT_NAMES("id\tbio\tusername\n1\t\t\"kim\"\n2\t\"x\" y\tlee\n", "kim>1/lee>2/", WITH_IDS);
    EXPECT_NAMES("username,height\nkim,5'10\"\n", "kim/");
    EXPECT_ERROR("username,bio\nann,x\n\"kim\"x,y\n", "line 3: a quote");
    EXPECT_ERROR("username\tbio\nann\tx\nkim\t\"open\n", "line 3: a quote");
}

static void name_column_is_detected_or_the_error_lists_columns(void **state) {
    (void)state;
    EXPECT_NAMES("name,username\nKim Lee,kim\n", "kim/");
    EXPECT_NAMES("id,name\n1,kim\n", "kim/");
    EXPECT_NAMES("1,user\n2,kim\n", "user/kim/", .column = "2");
    EXPECT_NAMES("kim,a\nlogin,b\n", "kim/login/", .column = "1");
    EXPECT_NAMES("nr,pseudo\n1,kim\n2,lee\n", "kim/lee/", .column = "2");
    EXPECT_NAMES("n,Prénom\n1,kim\n", "kim/", .column = "PRÉNOM");
    EXPECT_ERROR("id,name\n1,Kim Lee\n", "1 'id', 2 'name'");
    EXPECT_ERROR("login,handle\nkim,lee\n", "--column");
    EXPECT_ERROR("username,username\nkim,lee\n", "no single column", .column = "username");
    EXPECT_ERROR("1,kim\n2,lee\n", "1 '1', 2 'kim'");
    EXPECT_ERROR("1,kim\n", "--column '3'", .column = "3");
    EXPECT_ERROR("1,kim\n", "--column '0'", .column = "0");
    EXPECT_ERROR("username\nkim\n", "--owner-column 'id'", WITH_IDS);
}

static void rows_that_resemble_decoration_are_names(void **state) {
    (void)state;
    const char *expected = "kim/(1 monkey)/```/lee/";
    EXPECT_NAMES("name\nkim\n(1 monkey)\n```\nlee\n", expected, .format = "csv", .column = "name");
    EXPECT_NAMES("kim\n(12 monkeys)\n```\n", "kim/(12 monkeys)/```/");
    EXPECT_NAMES("username\nkim\nlee\n(2 rows)\n", "kim/lee/");
}

static void spreadsheet_escapes_are_removed(void **state) {
    (void)state;
    EXPECT_NAMES("id,username\n\"'id|1\",\"'otter\"\n", "otter>id|1/", WITH_IDS);
    EXPECT_NAMES("'id,'username\n1,'otter\n2,'lynx\n3,'\n", "otter>1/lynx>2/", WITH_IDS);
    EXPECT_NAMES("id,username\n1,'@otter\n2,lynx\n3,'tis\n4,ann\n5,bo\n",
                 "@otter/lynx/'tis/ann/bo/");
    EXPECT_NAMES("id,username\n\"=\"\"007\"\"\",bond\n", "bond>007/", WITH_IDS);
    EXPECT_NAMES("'otter\n", "'otter/", .format = "lines");
    EXPECT_NAMES("1\t'@otter\n2\t'\n", "'@otter/'/", .format = "copy", .column = "2");
    EXPECT_NAMES(" username \n----------\n 'otter\n", "'otter/");
}

static void malformed_table_is_rejected_with_its_line(void **state) {
    (void)state;
    EXPECT_ERROR("bio,username\na,kim\nb,c,lee\n", "line 3: has 3 cells");
    EXPECT_ERROR("id,username\n1,kim\n2", "line 3: has 1 cell");
    EXPECT_ERROR("username,id\nkim,1\nlee,2\nTotal of 2\n", "line 4");
    EXPECT_ERROR("username,bio\nkim,\"open\nlee,x\n", "line 2: a quote");
    EXPECT_ERROR("username,bio\nkim,\"open\nlee,\"x\"\nann,y\n", "line 2: a quote");
    EXPECT_ERROR("\"id,username\n1,kim\n", "line 1: a quote");
    EXPECT_ERROR("-[ RECORD 1 ]-\nusername | kim\n", "expanded");
    EXPECT_ERROR("BEGIN;\nCREATE TABLE users(name);\n", "SQL dump");
    EXPECT_ERROR("kim\n", "unknown --format", .format = "xlsx");
}

static void database_output_is_read_in_its_dialect(void **state) {
    (void)state;
    EXPECT_NAMES("1|kim|\"Kim\" Lee\n2|lee|x\n", "kim/lee/", .column = "2");
    EXPECT_NAMES("1|\"kim\n2|lee\"\n", "\"kim/lee\"/", .column = "2", .format = "sqlite");
    EXPECT_NAMES("id|username\n1|kim\n(1 row)\n", "kim>1/", WITH_IDS);
    EXPECT_NAMES("  1 | kim\n 22 | lee\n\n", "kim>1/lee>22/", .column = "2", .owner_column = "1");
    EXPECT_NAMES("1\tkim\n2\t\\N\n", "kim/", .column = "2");
    EXPECT_NAMES("id\tusername\n1\tNULL\n", "NULL>1/", WITH_IDS);
    EXPECT_NAMES("id\tusername\n1\tNULL\n2\tnull\n3\ta\\\\b\n", "null/a\\b/", .format = "mysql");
    EXPECT_NAMES("1\ta\\tb\n", "a\tb/", .column = "2", .format = "copy");
    EXPECT_NAMES("1\tcorp\\kim\n", "corp\\kim/", .column = "2");
    EXPECT_NAMES("1\tcorp\\tom\n", "corp\\tom/", .column = "2", .format = "tsv");
    EXPECT_ERROR("1\tcorp\\tom\n", "may be an escape", .column = "2");
}

static void aligned_table_is_split_at_its_columns(void **state) {
    (void)state;
    EXPECT_NAMES(" pseudo \n--------\n kim\n a|b\n --\n c++\n(4 rows)\n\n", "kim/a|b/--/c++/");
    EXPECT_NAMES("+----+----------+\n| id | username |\n+----+----------+\n|  1 | 名|前    |\n"
                 "|  2 | lee      |\n+----+----------+\n2 rows in set (0.00 sec)\n",
                 "名|前>1/lee>2/", WITH_IDS);
    EXPECT_NAMES("+-----+\n| kim |\n+-----+\n", "kim/");
    EXPECT_NAMES("| id | username |\n| -- | -------- |\n| 1 | kim |\n", "kim>1/", WITH_IDS);
    EXPECT_NAMES("bio  username\n---  --------\na b  kim\n     lee\nc\n", "kim/lee/");
    EXPECT_NAMES(" username | bio \n----------+-----\n kim      | a  +\n          | b\n", "kim/");
    EXPECT_ERROR(" username \n----------\n kim     +\n lee\n", "line 4");
    EXPECT_ERROR("+------+\n| user |\n+------+\n| kim  |\n| le", "line 5");
}

static void json_yields_names_or_an_error_with_the_cause(void **state) {
    (void)state;
    EXPECT_NAMES("{\"id\":1,\"username\":\"kim\"}\n\n{\"id\":2,\"username\":null}\n", "kim>1/",
                 WITH_IDS);
    EXPECT_NAMES("{\"name\":\"k\\u00edm\",\"owner\":\"7\"}\n", "kím>7/");
    EXPECT_NAMES("[{\"x\":\"kim\"},\n{\"x\":\"lee\"}]\n", "kim/lee/");
    EXPECT_NAMES("[\"kim\", \"lee\"]", "kim/lee/");
    EXPECT_NAMES("{\"id\":1}\n{\"id\":2,\"username\":\"kim\"}\n", "kim>2/", WITH_IDS);
    EXPECT_NAMES("[\n  {\n    \"id\": 1,\n    \"login\": \"k}m\"\n  }, {\n\"id\": 2, \"login\": "
                 "\"lee\"}\n]\n",
                 "k}m>1/lee>2/", WITH_IDS);
    EXPECT_NAMES("{\"_id\":{\"$oid\":\"a1\"},\"user\":{\"handle\":\"kim\"}}\n", "kim>a1/",
                 .column = "user.handle", .owner_column = "_id.$oid");
    EXPECT_NAMES("{\"email\":\"k@x\",\"profile\":{\"username\":\"kim\"}}\n", "kim/");
    EXPECT_NAMES("{\"a.b\":\"kim\",\"c\":1}\n", "kim/", .column = "a.b");
    EXPECT_ERROR("{\"users\":[{\"name\":\"kim\"}]}\n", "jq -c");
    EXPECT_ERROR("{\"name\":\"kim\"}\n", "--owner-column 'id'", WITH_IDS);
    EXPECT_ERROR("[{\"x\":\"kim\"},\n", "truncated");
    EXPECT_ERROR("{\"id\":1,\"name\":\"kim\"}\n", "1 'id', 2 'name'", .column = "login");
    EXPECT_ERROR("{\"name\":\"kim\"}\n{\"name\":\"le", "line 2");
    EXPECT_ERROR("{\"name\":\"kim\",\"name\":\"lee\"}\n", "duplicate");
    EXPECT_ERROR("{\"name\":\"kim\\u0000x\"}\n", "line 1");
    EXPECT_ERROR("{\"name\":\"kim\",\"id\":1.5}\n", "nor an integer", WITH_IDS);
    EXPECT_ERROR("{\"a\":\"kim\",\"b\":\"lee\"}\n", "1 'a', 2 'b'");
}

static void encoding_comes_from_the_mark_or_the_option(void **state) {
    (void)state;
    EXPECT_NAMES("\xff\xfek\0\xed\0\r\0\n\0", "kí/");
    EXPECT_NAMES("\xfe\xff\0k\0\xed", "kí/");
    EXPECT_NAMES("k\0\xed\0", "kí/", .encoding = "utf-16le");
    EXPECT_NAMES("k\xed\x80\n", "kí€/", .encoding = "windows-1252");
    EXPECT_NAMES("+/v8kim\na+b\n", "+/v8kim/a+b/");
    EXPECT_NAMES("\xff\xfe\0\0k\0\0\0", "k/");
    EXPECT_ERROR("kim\nk\xed\n", "line 2: not UTF-8; give the file's encoding, such as --encoding");
    EXPECT_ERROR("k\0i\0", "--encoding utf-16le");
    EXPECT_ERROR("k\0i\0", "no byte-order mark", .encoding = "utf-16");
    EXPECT_ERROR("\xff\xfek\0\n\0i", "line 2: not UTF-16LE");
    EXPECT_ERROR("kim\n", "unknown --encoding", .encoding = "klingon");
}

/* Rows of varying length put characters, quotes and line endings across chunk boundaries. */
static void rows_are_intact_across_chunk_boundaries(void **state) {
    (void)state;
    buffer content = {0};
    buffer expected = {0};
    char text[64];
    buffer_append(&content, text, (size_t)sprintf(text, "bio,username\r\n"));
    for (int i = 0; i < 200000; i++) {
        buffer_append(&content, text, (size_t)sprintf(text, "\"a\r\n名\",kí%d\r\n", i));
        buffer_append(&expected, text, (size_t)sprintf(text, "kí%d/", i));
    }
    buffer_append(&expected, "", 1);
    expect_names(buffer_text(&content), expected.bytes, (list_options){0});
    buffer_append(&content, "x,\xff\n", 4);
    expect_rejection(buffer_text(&content), "line 400002: not UTF-8", (list_options){0});
    buffer_free(&content);
    buffer_free(&expected);
}

static void expect_limit(const char *start, char fill_byte, size_t length, const char *cause) {
    buffer content = {0};
    buffer_append(&content, start, strlen(start));
    char *rest = buffer_extend(&content, length);
    assert_non_null(rest);
    memset(rest, fill_byte, length);
    expect_rejection(buffer_text(&content), cause, (list_options){0});
    buffer_free(&content);
}

static void append_repeated(buffer *content, const char *text, size_t count) {
    for (size_t i = 0; i < count; i++) {
        buffer_append(content, text, strlen(text));
    }
}

static void expect_title_limit(size_t max_lines, const char *table, const char *cause) {
    for (size_t lines = max_lines; lines <= max_lines + 1; lines++) {
        buffer content = {0};
        append_repeated(&content, "All our users\n", lines);
        buffer_append(&content, table, strlen(table) + 1);
        if (lines == max_lines) {
            expect_names(dibs_text_of(content.bytes), "kim/lee/", (list_options){0});
        } else {
            expect_rejection(dibs_text_of(content.bytes), cause, (list_options){0});
        }
        buffer_free(&content);
    }
}

static void expect_aligned_column_limit(size_t max_columns) {
    for (size_t columns = max_columns; columns <= max_columns + 1; columns++) {
        buffer content = {0};
        append_repeated(&content, " c |", columns - 1);
        append_repeated(&content, " username\n", 1);
        append_repeated(&content, "---+", columns - 1);
        append_repeated(&content, "---------\n", 1);
        append_repeated(&content, " 1 |", columns - 1);
        append_repeated(&content, " kim\n", 1);
        if (columns == max_columns) {
            expect_names(buffer_text(&content), "kim/", (list_options){0});
        } else {
            expect_rejection(buffer_text(&content), "line 2", (list_options){0});
        }
        buffer_free(&content);
    }
}

static void input_past_a_limit_is_rejected(void **state) {
    (void)state;
    expect_limit("kim\n", 'x', (16 << 20) + 1, "line 2: longer than the limit of 16 MiB");
    expect_limit("username,bio\nkim,\"", '\n', 17 << 20, "line 2: a quote is not closed within");
    expect_limit("username", ',', 20000, "limit of 16384 columns");
    expect_aligned_column_limit(2000);
    expect_title_limit(19, "id,username\n1,kim\n2,lee\n", "--column");
    expect_title_limit(10, " id | username\n----+---------\n  1 | kim\n  2 | lee\n", "line 13");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_list_yields_one_name_per_line),
        cmocka_unit_test(single_column_header_is_skipped_only_if_unambiguous),
        cmocka_unit_test(delimited_table_yields_names_and_owners),
        cmocka_unit_test(quoted_cells_keep_delimiters_quotes_and_spaces),
        cmocka_unit_test(name_column_is_detected_or_the_error_lists_columns),
        cmocka_unit_test(malformed_table_is_rejected_with_its_line),
        cmocka_unit_test(database_output_is_read_in_its_dialect),
        cmocka_unit_test(aligned_table_is_split_at_its_columns),
        cmocka_unit_test(json_yields_names_or_an_error_with_the_cause),
        cmocka_unit_test(encoding_comes_from_the_mark_or_the_option),
        cmocka_unit_test(rows_are_intact_across_chunk_boundaries),
        cmocka_unit_test(input_past_a_limit_is_rejected),
        cmocka_unit_test(rows_that_resemble_decoration_are_names),
        cmocka_unit_test(spreadsheet_escapes_are_removed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
