/* Pipelined commands in RESP, and their replies. A zero-initialized batch is empty. */
#ifndef DIBS_REDIS_BATCH_H
#define DIBS_REDIS_BATCH_H

#include "base/array.h"
#include "base/buffer.h"
#include "base/text.h"

#include <hiredis/hiredis.h>

#define REDIS_SLOTS 16384

typedef struct redis_command {
    size_t start;      /* offset in `encoded` */
    uint16_t slot;     /* the cluster hash slot of its key */
    size_t node;       /* index of the connection */
    bool is_pinned;    /* `node` is fixed */
    bool needs_asking; /* `node` is importing the slot */
    redisReply *reply; /* owned by the batch */
} redis_command;

typedef struct redis_batch {
    buffer encoded;
    ARRAY(redis_command) commands;
} redis_batch;

uint16_t redis_compute_slot(const char *key);

/* Starts a command for `key` with these C strings. The caller then appends `extra_count` arguments.
 * An allocation failure is reported when the batch is run. */
#define REDIS_COMMAND(batch, key, extra_count, ...)                                                \
    redis_batch_start(batch, key, extra_count, (const char *[]){__VA_ARGS__, NULL})
void redis_batch_start(redis_batch *batch, const char *key, size_t extra_count,
                       const char *const *arguments);

void redis_batch_append_text(redis_batch *batch, dibs_text argument);
void redis_batch_append_number(redis_batch *batch, uint64_t number);

/* Appends an uninitialized argument and returns its address, or NULL if out of memory. */
void *redis_batch_reserve_argument(redis_batch *batch, size_t length);

/* Empties the batch, keeping its memory. */
void redis_batch_clear(redis_batch *batch);
void redis_batch_free(redis_batch *batch);

/* Returns the encoding of one command. */
dibs_text redis_batch_get_encoded(const redis_batch *batch, size_t index);

/* Returns true if the reply is an error with this code, such as "MOVED". */
bool redis_reply_is(const redisReply *reply, const char *code);

#endif
