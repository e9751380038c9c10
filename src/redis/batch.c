/* Encodes RESP directly: hiredis's printf and copy per argument cost more than the server's work.
 */
#include "redis/batch.h"

#define MAX_DIGITS 20

/* CRC-16/XMODEM of the key, or of the first {tag} in it, as the cluster specification has it. */
uint16_t redis_compute_slot(const char *key) {
    const char *open = strchr(key, '{');
    const char *end = open ? strchr(open, '}') : NULL;
    if (end && end > open + 1) {
        key = open + 1;
    } else {
        end = key + strlen(key);
    }
    unsigned crc = 0;
    for (; key < end; key++) {
        crc ^= (unsigned)(uint8_t)*key << 8;
        for (int bit = 0; bit < 8; bit++) {
            crc = crc << 1 ^ (crc & 0x8000 ? 0x1021 : 0);
        }
    }
    return crc % REDIS_SLOTS;
}

/* Writes backwards from `end`, and returns the address of the first digit. */
static char *write_digits(char *end, uint64_t number) {
    do {
        *--end = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    return end;
}

static void append_header(redis_batch *batch, char type, size_t size) {
    char line[1 + MAX_DIGITS + 2] = {[1 + MAX_DIGITS] = '\r', '\n'};
    char *start = write_digits(line + 1 + MAX_DIGITS, size);
    *--start = type;
    buffer_append(&batch->encoded, start, (size_t)(line + sizeof line - start));
}

void *redis_batch_reserve_argument(redis_batch *batch, size_t length) {
    append_header(batch, '$', length);
    char *argument = buffer_extend(&batch->encoded, length + 2);
    if (argument) {
        argument[length] = '\r';
        argument[length + 1] = '\n';
    }
    return argument;
}

void redis_batch_append_text(redis_batch *batch, dibs_text argument) {
    void *destination = redis_batch_reserve_argument(batch, argument.length);
    if (destination) {
        memcpy(destination, argument.bytes, argument.length);
    }
}

void redis_batch_append_number(redis_batch *batch, uint64_t number) {
    char digits[MAX_DIGITS];
    const char *start = write_digits(digits + sizeof digits, number);
    redis_batch_append_text(batch, (dibs_text){start, (size_t)(digits + sizeof digits - start)});
}

void redis_batch_start(redis_batch *batch, const char *key, size_t extra_count,
                       const char *const *arguments) {
    redis_command command = {.start = batch->encoded.length, .slot = redis_compute_slot(key)};
    batch->encoded.failed |= !ARRAY_PUSH(&batch->commands, command);
    size_t count = 0;
    while (arguments[count]) {
        count++;
    }
    append_header(batch, '*', count + extra_count);
    for (size_t i = 0; i < count; i++) {
        redis_batch_append_text(batch, dibs_text_of(arguments[i]));
    }
}

void redis_batch_clear(redis_batch *batch) {
    for (size_t i = 0; i < batch->commands.count; i++) {
        freeReplyObject(batch->commands.items[i].reply);
    }
    batch->encoded.length = batch->commands.count = 0;
    batch->encoded.failed = false;
}

void redis_batch_free(redis_batch *batch) {
    redis_batch_clear(batch);
    buffer_free(&batch->encoded);
    ARRAY_FREE(&batch->commands);
}

dibs_text redis_batch_get_encoded(const redis_batch *batch, size_t index) {
    size_t from = batch->commands.items[index].start;
    bool last = index + 1 == batch->commands.count;
    size_t to = last ? batch->encoded.length : batch->commands.items[index + 1].start;
    return (dibs_text){batch->encoded.bytes + from, to - from};
}

bool redis_reply_is(const redisReply *reply, const char *code) {
    size_t length = strlen(code);
    return reply->type == REDIS_REPLY_ERROR && strcspn(reply->str, " ") == length &&
           memcmp(reply->str, code, length) == 0;
}
