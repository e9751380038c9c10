/* Reads the names and owners of a table. A plain list is a table with one column. */
#ifndef DIBS_FORMATS_TABLE_READER_H
#define DIBS_FORMATS_TABLE_READER_H

#include "formats/name_list.h"
#include "formats/row_reader.h"

dibs_status table_read(text_source *source, dialect syntax, const list_options *options,
                       list_sink *sink, dibs_error *error);

#endif
