/* Reads and sets individual bits with BITFIELD, grouped into one command per part. */
#include "redis/bits.h"

#include <sys/param.h>

#define CURSOR_ARGUMENT_COUNT 6

/* Reading this many bits costs less than one more round trip. */
#define BITS_PER_ROUND_TRIP 1024

/*
 * ARGV is the cursor's offset, the expected cursor ('' if raw), the new cursor, then bit offsets.
 * Returns 0 and changes nothing if the key is missing or has another cursor. It works in slices
 * because Lua's unpack accepts at most 8,000 values.
 */
static const char set_script[] =
    "local key, at, from, to = KEYS[1], ARGV[1], ARGV[2], ARGV[3]"
    " if redis.call('EXISTS', key) == 0 or"
    "    (from ~= '' and redis.call('GETRANGE', key, at, -1) ~= from) then return 0 end"
    " local words, offsets = {}, ARGV"
    " for first = 4, #offsets, 512 do"
    "  local n = 0"
    "  for i = first, math.min(first + 511, #offsets) do"
    "   words[n + 1], words[n + 2], words[n + 3], words[n + 4] = 'SET', 'u1', offsets[i], '1'"
    "   n = n + 4"
    "  end"
    "  redis.call('BITFIELD', key, unpack(words, 1, n))"
    " end"
    " if to ~= from then redis.call('SETRANGE', key, at, to) end"
    " return 1";

/* Positions sorted by part: part p has those whose indexes are order[starts[p]..starts[p + 1]). */
typedef struct position_groups {
    const uint64_t *positions;
    size_t parts;
    size_t *starts;
    size_t *order; /* shares the allocation of `starts` */
} position_groups;

static bool group_by_part(const bitmap *map, const uint64_t *positions, size_t count,
                          position_groups *groups) {
    size_t parts = bitmap_count_parts(map);
    size_t *starts = calloc(parts + 1 + count, sizeof *starts);
    if (!starts) {
        return false;
    }
    *groups = (position_groups){positions, parts, starts, starts + parts + 1};
    for (size_t i = 0; i < count; i++) {
        starts[positions[i] / PART_BITS]++;
    }
    for (size_t part = 0; part < parts; part++) {
        starts[part + 1] += starts[part];
    }
    for (size_t i = 0; i < count; i++) {
        groups->order[--starts[positions[i] / PART_BITS]] = i;
    }
    return true;
}

static size_t count_part_positions(const position_groups *groups, size_t part) {
    return groups->starts[part + 1] - groups->starts[part];
}

/* Returns the bit offset within its key of the position at `order_index`. */
static uint64_t get_bit_offset(const bitmap *map, const position_groups *groups,
                               size_t order_index) {
    uint64_t position = groups->positions[groups->order[order_index]];
    return map->is_raw ? position : position % PART_BITS;
}

static void append_get_field(redis_batch *batch, dibs_text type, uint64_t offset) {
    redis_batch_append_text(batch, TEXT("GET"));
    redis_batch_append_text(batch, type);
    redis_batch_append_number(batch, offset);
}

/* Starts a command that reads the cursor, then `bits` fields that the caller appends. */
static void begin_part_read(redis_client *client, const bitmap *map, size_t index, size_t bits) {
    bitmap_part part = bitmap_get_part(client, map, index);
    REDIS_COMMAND(&client->batch, part.key, CURSOR_ARGUMENT_COUNT + 3 * bits, "BITFIELD_RO",
                  part.key);
    append_get_field(&client->batch, TEXT("i64"), 8 * part.size);
    append_get_field(&client->batch, TEXT("i64"), 8 * part.size + 64);
}

static bool insert_cursor(cursor_array *cursors, bitmap_cursor cursor) {
    for (size_t i = 0; i < cursors->count; i++) {
        if (memcmp(&cursors->items[i], &cursor, sizeof cursor) == 0) {
            return true;
        }
    }
    return ARRAY_PUSH(cursors, cursor);
}

/* In a raw bitmap, the cursor's offset holds ordinary bits. */
static dibs_status parse_cursor_reply(const redis_client *client, const bitmap *map,
                                      const redisReply *reply, size_t bits, cursor_array *cursors,
                                      dibs_error *error) {
    if (reply->type != REDIS_REPLY_ARRAY || reply->elements != 2 + bits) {
        return REDIS_FAIL(&client->url, error, DIBS_ERROR_IO,
                          "Redis returned an unexpected reply to BITFIELD_RO");
    }
    bitmap_cursor cursor = {reply->element[0]->integer, reply->element[1]->integer};
    if (cursor.position == 0 && !map->is_raw) {
        return bitmap_fail_lost(client, error);
    }
    return !cursors || insert_cursor(cursors, cursor) ? DIBS_OK : FAIL_MEMORY(error);
}

static dibs_status read_groups(redis_client *client, const bitmap *map,
                               const position_groups *groups, bool *set, cursor_array *cursors,
                               dibs_error *error) {
    redis_batch *batch = redis_client_begin(client);
    for (size_t part = 0; part < groups->parts; part++) {
        if (count_part_positions(groups, part)) {
            begin_part_read(client, map, part, count_part_positions(groups, part));
        }
        for (size_t order_index = groups->starts[part]; order_index < groups->starts[part + 1];
             order_index++) {
            append_get_field(batch, TEXT("u1"), get_bit_offset(map, groups, order_index));
        }
    }
    TRY(redis_client_run(client, error));

    for (size_t part = 0, command = 0; part < groups->parts; part++) {
        size_t bit_count = count_part_positions(groups, part);
        if (bit_count == 0) {
            continue;
        }
        const redisReply *reply = redis_client_get_reply(client, command++);
        TRY(parse_cursor_reply(client, map, reply, bit_count, cursors, error));
        for (size_t i = 0; i < bit_count; i++) {
            size_t index = groups->order[groups->starts[part] + i];
            set[index] = reply->element[2 + i]->integer != 0;
        }
    }
    return DIBS_OK;
}

dibs_status bits_read(redis_client *client, const bitmap *map, const uint64_t *positions,
                      size_t count, bool *set, cursor_array *cursors, dibs_error *error) {
    position_groups groups;
    if (!group_by_part(map, positions, count, &groups)) {
        return FAIL_MEMORY(error);
    }
    dibs_status status = read_groups(client, map, &groups, set, cursors, error);
    free(groups.starts);
    return status;
}

dibs_status bits_read_cursors(redis_client *client, const bitmap *map, cursor_array *cursors,
                              dibs_error *error) {
    size_t parts = bitmap_count_parts(map);
    redis_client_begin(client);
    for (size_t part = 0; part < parts; part++) {
        begin_part_read(client, map, part, 0);
    }
    TRY(redis_client_run(client, error));
    for (size_t part = 0; part < parts; part++) {
        TRY(parse_cursor_reply(client, map, redis_client_get_reply(client, part), 0, cursors,
                               error));
    }
    return DIBS_OK;
}

dibs_status bits_advance(redis_client *client, const bitmap *map, const uint64_t *positions,
                         size_t count, bitmap_cursor from, bitmap_cursor to, dibs_error *error) {
    position_groups groups;
    if (!group_by_part(map, positions, count, &groups)) {
        return FAIL_MEMORY(error);
    }
    redis_batch *batch = redis_client_begin(client);
    for (size_t index = 0; index < groups.parts; index++) {
        size_t bit_count = count_part_positions(&groups, index);
        if (bit_count == 0 && from.position == to.position) {
            continue;
        }
        bitmap_part part = bitmap_get_part(client, map, index);
        REDIS_COMMAND(batch, part.key, 3 + bit_count, "EVAL", set_script, "1", part.key);
        redis_batch_append_number(batch, part.size);
        if (map->is_raw) {
            redis_batch_append_text(batch, TEXT(""));
            redis_batch_append_text(batch, TEXT(""));
        } else {
            bitmap_append_cursor(batch, from);
            bitmap_append_cursor(batch, to);
        }
        for (size_t i = 0; i < bit_count; i++) {
            redis_batch_append_number(batch,
                                      get_bit_offset(map, &groups, groups.starts[index] + i));
        }
    }
    free(groups.starts);
    return redis_client_run(client, error);
}

/* For a filter that follows no log. Never recreates a lost part. */
static dibs_status bits_set(redis_client *client, const bitmap *map, const uint64_t *positions,
                            size_t count, dibs_error *error) {
    TRY(bits_advance(client, map, positions, count, NO_LOG_CURSOR, NO_LOG_CURSOR, error));
    for (size_t i = 0; i < client->batch.commands.count; i++) {
        if (redis_client_get_reply(client, i)->integer != 1) {
            return bitmap_fail_lost(client, error);
        }
    }
    return DIBS_OK;
}

dibs_status bits_count(redis_client *client, const bitmap *map, uint64_t *total,
                       dibs_error *error) {
    *total = 0;
    for (size_t index = 0; index < bitmap_count_parts(map); index++) {
        bitmap_part part = bitmap_get_part(client, map, index);
        TRY(bitmap_run_on_bytes(client, &part, "BITCOUNT", error));
        *total += (uint64_t)redis_client_get_reply(client, 0)->integer;
    }
    return bits_read_cursors(client, map, NULL, error);
}

/* Keys */

bool bits_append_positions(const dibs_filter_shape *shape, dibs_filter_keys keys,
                           position_array *positions) {
    if (!ARRAY_RESERVE(positions, keys.count * shape->hashes)) {
        return false;
    }
    for (size_t i = 0; i < keys.count; i++, positions->count += shape->hashes) {
        dibs_filter_positions(shape, (const char *)keys.data + keys.starts[i],
                              keys.ends[i] - keys.starts[i], positions->items + positions->count);
    }
    return true;
}

/* Replaces `positions` with those of the keys from `first` on, up to BITS_PER_CALL. */
static dibs_status compute_positions(const bitmap *map, dibs_filter_keys keys, size_t first,
                                     position_array *positions, dibs_error *error) {
    keys.starts += first;
    keys.ends += first;
    keys.count = MIN(keys.count - first, BITS_PER_CALL / map->shape.hashes);
    positions->count = 0;
    return bits_append_positions(&map->shape, keys, positions) ? DIBS_OK : FAIL_MEMORY(error);
}

dibs_status bits_add_keys(redis_client *client, const bitmap *map, dibs_filter_keys keys,
                          dibs_error *error) {
    position_array positions = {0};
    dibs_status status = DIBS_OK;
    for (size_t first = 0; status == DIBS_OK && first < keys.count;
         first += positions.count / map->shape.hashes) {
        status = compute_positions(map, keys, first, &positions, error);
        if (status == DIBS_OK) {
            status = bits_set(client, map, positions.items, positions.count, error);
        }
    }
    ARRAY_FREE(&positions);
    return status;
}

/* Each bit rules out half of the absent keys, so reading in steps of 1, 2, 4... bits costs about
 * three bits per absent key. `selected` is scratch space. */
static dibs_status check_positions(redis_client *client, const bitmap *map,
                                   const position_array *positions, position_array *selected,
                                   bool *maybe, cursor_array *cursors, dibs_error *error) {
    size_t hash_count = map->shape.hashes;
    size_t key_count = positions->count / hash_count;
    if (!positions->items || !ARRAY_RESERVE(selected, positions->count) || !selected->items) {
        return FAIL_MEMORY(error);
    }
    memset(maybe, true, key_count);
    for (size_t start = 0, end; start < hash_count; start = end) {
        end = positions->count <= BITS_PER_ROUND_TRIP ? hash_count : MIN(2 * start + 1, hash_count);
        size_t count = 0;
        for (size_t key = 0; key < key_count; key++) {
            for (size_t i = start; maybe[key] && i < end; i++) {
                selected->items[count++] = positions->items[key * hash_count + i];
            }
        }
        bool is_set[BITS_PER_CALL];
        TRY(bits_read(client, map, selected->items, count, is_set, cursors, error));
        for (size_t key = 0, offset = 0; key < key_count; key++) {
            if (maybe[key]) {
                maybe[key] = !memchr(is_set + offset, false, end - start);
                offset += end - start;
            }
        }
    }
    return DIBS_OK;
}

dibs_status bits_check_keys(redis_client *client, const bitmap *map, dibs_filter_keys keys,
                            bool *maybe, cursor_array *cursors, dibs_error *error) {
    position_array positions = {0};
    position_array selected = {0};
    dibs_status status = DIBS_OK;
    for (size_t first = 0; status == DIBS_OK && first < keys.count;
         first += positions.count / map->shape.hashes) {
        status = compute_positions(map, keys, first, &positions, error);
        if (status == DIBS_OK) {
            status =
                check_positions(client, map, &positions, &selected, maybe + first, cursors, error);
        }
    }
    ARRAY_FREE(&positions);
    ARRAY_FREE(&selected);
    return status;
}
