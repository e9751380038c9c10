/*
 * Writes and reads the format of `dibs export`, which is JSON Lines:
 *
 *     {"format":"dibs-export","version":2}
 *     {"policy":"cooldown","value":"90d"}
 *     {"reserved":"admin"}
 *     {"name":"kim","owner":"17","state":"owned"}
 *     {"account":"17","full_name":"Kim","password_hash":"$argon2id$..."}
 *     {"end":4}
 *
 * The last line counts the entries, so that a lost line is detected. Version 1 has no accounts.
 */
#ifndef DIBS_FORMATS_EXPORT_FORMAT_H
#define DIBS_FORMATS_EXPORT_FORMAT_H

#include "base/buffer.h"
#include "formats/name_list.h"
#include "formats/text_source.h"

/* Each appends one line. */
void export_write_header(buffer *output);
void export_write_setting(buffer *output, dibs_setting setting);
void export_write_reserved(buffer *output, dibs_text entry);
void export_write_record(buffer *output, const dibs_record *record);
void export_write_account(buffer *output, const dibs_account *account);
void export_write_trailer(buffer *output, uint64_t entry_count);

bool export_matches_first_line(dibs_text line);
dibs_status export_read(text_source *source, const list_sink *sink, dibs_error *error);

#endif
