/* Reads names and owners from JSON Lines or a JSON array, whose items are objects or strings. */
#ifndef DIBS_FORMATS_JSON_READER_H
#define DIBS_FORMATS_JSON_READER_H

#include "formats/name_list.h"
#include "formats/text_source.h"

/* Returns true if the line starts JSON, and is not a name such as "[clan]kim". */
bool json_matches_first_line(dibs_text line);

dibs_status json_read(text_source *source, const list_options *options, list_sink *sink,
                      dibs_error *error);

#endif
