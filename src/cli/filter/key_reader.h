/* Reads a filter command's keys, one per line, from its file operands or standard input. */
#ifndef DIBS_CLI_FILTER_KEY_READER_H
#define DIBS_CLI_FILTER_KEY_READER_H

#include "cli/filter/options.h"
#include "formats/line_reader.h"

/* Called with each non-empty batch. A failure stops the reading. */
typedef dibs_status key_visitor(void *context, const line_batch *batch, dibs_error *error);

/* Joins batches for a visitor whose calls are expensive. Zero-initialized means no buffering. */
typedef struct key_buffering {
    size_t max_bytes;
    int max_delay_ms; /* how long a line may stay buffered while the input is paused; -1: no limit
                       */
} key_buffering;

/* Reads the operands from `first_operand` on. Flushes standard output when the input pauses. */
dibs_status read_keys(const invocation *args, size_t first_operand, key_buffering buffering,
                      key_visitor *visit, void *context, dibs_error *error);

/* Returns true if every input is a regular file, which can be read twice. */
bool can_count_keys(const invocation *args, size_t first_operand);

/* Counts the lines of such files, and restores the offset of standard input. */
dibs_status count_keys(const invocation *args, size_t first_operand, uint64_t *count,
                       dibs_error *error);

static inline dibs_filter_keys get_batch_keys(const line_batch *batch) {
    return dibs_filter_slices(batch->bytes, batch->size, batch->starts, batch->ends, batch->count);
}

/* Copies of batches, joined into one of under 4 GiB. Zero-initialized means empty. */
typedef struct key_buffer {
    buffer text;
    ARRAY(uint32_t) starts, ends;
} key_buffer;

/* Returns false if out of memory. */
bool key_buffer_append(key_buffer *keys, const line_batch *batch);

/* `keys` must not be empty. */
line_batch key_buffer_get_batch(const key_buffer *keys);

void key_buffer_free(key_buffer *keys);

#endif
