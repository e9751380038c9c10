/*
 * The live filter in Redis, shared between processes.
 *
 * Each part of the bitmap stores a log cursor, and contains its share of every bucket up to that
 * cursor. That holds whatever Redis loses, because the bits and the cursor change atomically. So a
 * part is trusted exactly when its cursor is in this store's log, at or after the reader's head.
 *
 * Any Redis failure unloads the filter. Checks then bypass Redis until the maintenance thread,
 * which reports failures and backs off, installs the filter again.
 */
#include "base/array.h"
#include "base/clock.h"
#include "index/change_log.h"
#include "index/filter_backend.h"
#include "redis/bits.h"
#include "redis/transfer.h"

#include <pthread.h>

#define DEFAULT_KEY "dibs:registry"

enum {
    DEFAULT_TIMEOUT_MS = 500,
    /* How often the keys are read while the log is idle, to detect a flush or a rollback. */
    IDLE_POLL_MS = 250,
    /* How long to leave the key to another store, so that the two do not overwrite it nonstop. */
    KEY_CONFLICT_BACKOFF_MS = 60000,
    /* Bounds the time that one caller spends on a long log, or on losing races. */
    MAX_REPLAY_ROUNDS = 8,
};

typedef struct redis_backend {
    filter_backend base;
    redis_url url;
    connection_pool *pool;

    pthread_mutex_t replay_lock; /* held while catching up; guards the next three fields */
    uint64_t replayed_build;
    int64_t replayed_position;
    int64_t last_poll_ms;

    pthread_mutex_t lock; /* never held during I/O; guards the remaining fields */
    ARRAY(redis_client *) idle_clients;
    bool is_loaded;
    bitmap map; /* the last one used, if not loaded */
    int64_t max_key_count;
    log_cursor verified_head; /* the log has shown that `verified_cursor` is after this head */
    log_cursor verified_cursor;
    int64_t conflict_start_ms; /* or 0 */
} redis_backend;

static log_cursor to_log_cursor(bitmap_cursor cursor) {
    return (log_cursor){cursor.position, cursor.commit_id};
}

static bitmap_cursor to_bitmap_cursor(log_cursor cursor) {
    return (bitmap_cursor){cursor.position, cursor.commit_id};
}

/* Clients */

/* Returns NULL if out of memory. */
static redis_client *acquire_client(redis_backend *self) {
    pthread_mutex_lock(&self->lock);
    redis_client *client =
        self->idle_clients.count > 0 ? self->idle_clients.items[--self->idle_clients.count] : NULL;
    pthread_mutex_unlock(&self->lock);
    return client ? client : redis_client_create(&self->url);
}

static void release_client(redis_backend *self, redis_client *client) {
    pthread_mutex_lock(&self->lock);
    bool is_kept = ARRAY_PUSH(&self->idle_clients, client);
    pthread_mutex_unlock(&self->lock);
    if (!is_kept) {
        redis_client_free(client);
    }
}

static void free_idle_clients(redis_backend *self) {
    for (size_t i = 0; i < self->idle_clients.count; i++) {
        redis_client_free(self->idle_clients.items[i]);
    }
    ARRAY_FREE(&self->idle_clients);
}

/* Returns whether the filter is loaded. */
static bool get_bitmap(redis_backend *self, bitmap *map) {
    pthread_mutex_lock(&self->lock);
    bool is_loaded = self->is_loaded;
    *map = self->map;
    pthread_mutex_unlock(&self->lock);
    return is_loaded;
}

/* Does nothing if another build was installed meanwhile. Also closes the idle clients, or each
 * would time out in turn on a server that is gone. */
static void unload_filter(redis_backend *self, const bitmap *failed) {
    pthread_mutex_lock(&self->lock);
    if (self->map.build == failed->build) {
        self->is_loaded = false;
        free_idle_clients(self);
    }
    pthread_mutex_unlock(&self->lock);
}

/* Replaying the log */

typedef struct replay_state {
    redis_client *client;
    const bitmap *map;
    store *connection;
    cursor_array cursors;
    position_array positions;
    bool is_behind;
    bool is_unusable; /* lost, unreachable, or at a cursor that the log does not contain */
} replay_state;

static void collect_positions(void *context, dibs_filter_keys buckets) {
    replay_state *replay = context;
    replay->is_unusable |= !bits_append_positions(&replay->map->shape, buckets, &replay->positions);
}

/* Advances the parts at `from` by one batch. It is harmless if another process did so first. */
static dibs_status advance_parts(replay_state *replay, log_cursor from, dibs_error *error) {
    log_cursor to = from;
    bool is_lost;
    replay->positions.count = 0;
    TRY(log_replay(replay->connection, &to, BITS_PER_CALL / replay->map->shape.hashes, &is_lost,
                   collect_positions, replay, error));
    dibs_error ignored;
    replay->is_unusable =
        is_lost || replay->is_unusable ||
        bits_advance(replay->client, replay->map, replay->positions.items, replay->positions.count,
                     to_bitmap_cursor(from), to_bitmap_cursor(to), &ignored) != DIBS_OK;
    return DIBS_OK;
}

/* Reads the parts' cursors, and advances those that are behind `head`. */
static dibs_status run_replay_round(replay_state *replay, log_cursor head, dibs_error *error) {
    dibs_error ignored;
    replay->cursors.count = 0;
    replay->is_behind = false;
    replay->is_unusable =
        bits_read_cursors(replay->client, replay->map, &replay->cursors, &ignored) != DIBS_OK;
    const bitmap_cursor *cursors = replay->cursors.items;
    for (size_t i = 0; i < replay->cursors.count && !replay->is_unusable; i++) {
        log_cursor cursor = to_log_cursor(cursors[i]);
        if (cursor.position < head.position) {
            replay->is_behind = true;
            TRY(advance_parts(replay, cursor, error));
        } else if (!log_cursor_equal(cursor, head)) {
            bool is_in_log;
            TRY(log_contains(replay->connection, cursor, &is_in_log, error));
            replay->is_unusable = !is_in_log;
        }
    }
    return DIBS_OK;
}

/* Reading the manifest also keeps Redis from evicting it as idle. */
static bool is_published(redis_client *client, const bitmap *map) {
    bitmap published = {0};
    dibs_error ignored;
    return bitmap_lookup(client, &published, &ignored) == DIBS_OK && published.build == map->build;
}

static dibs_status replay_log(redis_backend *self, store *connection, log_cursor head,
                              dibs_error *error) {
    bitmap map;
    int64_t now = clock_monotonic_ms();
    bool is_poll_due = now - self->last_poll_ms >= IDLE_POLL_MS;
    if (!get_bitmap(self, &map) || (!is_poll_due && self->replayed_build == map.build &&
                                    head.position <= self->replayed_position)) {
        return DIBS_OK;
    }
    replay_state replay = {acquire_client(self), &map, connection, .is_behind = true};
    if (!replay.client) {
        return DIBS_OK;
    }
    replay.is_unusable = is_poll_due && !is_published(replay.client, &map);
    dibs_status status = DIBS_OK;
    for (int round = 0;
         round < MAX_REPLAY_ROUNDS && status == DIBS_OK && replay.is_behind && !replay.is_unusable;
         round++) {
        status = run_replay_round(&replay, head, error);
    }
    ARRAY_FREE(&replay.cursors);
    ARRAY_FREE(&replay.positions);
    release_client(self, replay.client);
    if (replay.is_unusable) {
        unload_filter(self, &map);
    }
    bool is_current = status == DIBS_OK && !replay.is_behind && !replay.is_unusable;
    self->replayed_build = map.build;
    self->replayed_position = is_current ? head.position : 0;
    self->last_poll_ms = is_poll_due ? now : self->last_poll_ms;
    return status;
}

/* Only an optimization: a probe trusts nothing but the cursors that it reads itself. */
static dibs_status advance_filter(filter_backend *base, store *connection, log_cursor head,
                                  dibs_error *error) {
    redis_backend *self = (redis_backend *)base;
    pthread_mutex_lock(&self->replay_lock);
    dibs_status status = replay_log(self, connection, head, error);
    pthread_mutex_unlock(&self->replay_lock);
    return status;
}

/* Probing */

static dibs_status require_in_log(store *connection, void *cursor, dibs_error *error) {
    bool is_in_log;
    TRY(log_contains(connection, *(log_cursor *)cursor, &is_in_log, error));
    return is_in_log ? DIBS_OK : FAIL(error, DIBS_ERROR_ARGUMENT, "the cursor is not in the log");
}

/* Returns true if a part at `cursor` contains every bucket up to `head`. A part that is ahead may
 * have been advanced by a copy of this store, so its cursor must be in this store's log. */
static bool covers_head(redis_backend *self, log_cursor cursor, log_cursor head) {
    if (cursor.position <= head.position) {
        return log_cursor_equal(cursor, head);
    }
    pthread_mutex_lock(&self->lock);
    bool is_verified = log_cursor_equal(self->verified_head, head) &&
                       log_cursor_equal(self->verified_cursor, cursor);
    pthread_mutex_unlock(&self->lock);
    dibs_error ignored;
    if (is_verified || pool_run(self->pool, require_in_log, &cursor, &ignored) != DIBS_OK) {
        return is_verified;
    }
    pthread_mutex_lock(&self->lock);
    self->verified_head = head;
    self->verified_cursor = cursor;
    pthread_mutex_unlock(&self->lock);
    return true;
}

static bool probe_filter(filter_backend *base, log_cursor head, dibs_filter_keys buckets,
                         bool *maybe) {
    redis_backend *self = (redis_backend *)base;
    bitmap map;
    redis_client *client = get_bitmap(self, &map) ? acquire_client(self) : NULL;
    if (!client) {
        return false;
    }
    cursor_array found = {0};
    dibs_error ignored;
    bool is_trusted = bits_check_keys(client, &map, buckets, maybe, &found, &ignored) == DIBS_OK;
    release_client(self, client);
    if (!is_trusted) {
        unload_filter(self, &map);
    }
    const bitmap_cursor *cursors = found.items;
    for (size_t i = 0; is_trusted && i < found.count; i++) {
        is_trusted = covers_head(self, to_log_cursor(cursors[i]), head);
    }
    ARRAY_FREE(&found);
    return is_trusted;
}

/* Installing */

/* Sets `*is_own` if every part's cursor is in this store's log. */
static dibs_status check_cursors(const redis_backend *self, store *connection,
                                 const cursor_array *found, bool *is_own, dibs_error *error) {
    const bitmap_cursor *cursors = found->items;
    *is_own = true;
    for (size_t i = 0; *is_own && i < found->count; i++) {
        if (cursors[i].position == NO_LOG_CURSOR.position) {
            return REDIS_FAIL(&self->url, error, DIBS_ERROR_FORMAT,
                              "the key %s holds a filter that is not a registry's", self->url.key);
        }
        TRY(log_contains(connection, to_log_cursor(cursors[i]), is_own, error));
    }
    return DIBS_OK;
}

/* After an import or a restore, the filter whose cursors are unknown is the build that this process
 * was using. Any other build belongs to another live store. */
static bool must_back_off(redis_backend *self, const bitmap *unknown) {
    int64_t now = clock_monotonic_ms();
    pthread_mutex_lock(&self->lock);
    bool has_conflict = self->map.shape.bits && self->map.build != unknown->build;
    if (has_conflict && !self->conflict_start_ms) {
        self->conflict_start_ms = now;
    }
    bool must_wait = has_conflict && now - self->conflict_start_ms < KEY_CONFLICT_BACKOFF_MS;
    pthread_mutex_unlock(&self->lock);
    return must_wait;
}

/* Reuses the published filter if it is `source` at some cursor, and otherwise uploads `source`. */
static dibs_status publish_filter(redis_backend *self, redis_client *client, store *connection,
                                  const snapshot *source, bitmap *map, dibs_error *error) {
    cursor_array cursors = {0};
    bool is_own = false;
    dibs_status status = bitmap_lookup(client, map, error);
    if (status == DIBS_OK) {
        status = bits_read_cursors(client, map, &cursors, error);
    }
    bool exists = status == DIBS_OK;
    if (exists) {
        status = check_cursors(self, connection, &cursors, &is_own, error);
    } else if (status == DIBS_ERROR_NO_STORE || status == DIBS_ERROR_FORMAT) {
        status = DIBS_OK; /* if the key is another program's, the upload fails */
    }
    ARRAY_FREE(&cursors);
    TRY(status);
    dibs_filter_shape shape = dibs_filter_shape_of(source->filter);
    if (is_own && !dibs_filter_difference(&shape, &map->shape)) {
        return DIBS_OK;
    }
    if (exists && !is_own && must_back_off(self, map)) {
        return REDIS_FAIL(&self->url, error, DIBS_ERROR_UNAVAILABLE,
                          "another store is using the key %s: name a key for each in its URL",
                          self->url.key);
    }
    return transfer_replace(client, source->filter, to_bitmap_cursor(source->header.cursor), map,
                            error);
}

static dibs_status install_filter(filter_backend *base, store *connection, snapshot *source,
                                  dibs_error *error) {
    redis_backend *self = (redis_backend *)base;
    TRY(snapshot_catch_up(source, connection, error));
    if (!source->filter) {
        return DIBS_OK;
    }
    /* Not a pooled client, which would keep the upload's large buffer. */
    redis_client *client = redis_client_create(&self->url);
    if (!client) {
        return FAIL_MEMORY(error);
    }
    bitmap map = {0};
    dibs_status status = publish_filter(self, client, connection, source, &map, error);
    /* If the previous build's manifest was lost, only this process knows its parts. */
    bitmap previous;
    get_bitmap(self, &previous);
    if (status == DIBS_OK && previous.build != map.build) {
        transfer_discard(client, &previous);
    }
    redis_client_free(client);
    TRY(status);

    pthread_mutex_lock(&self->lock);
    self->is_loaded = true;
    self->map = map;
    self->max_key_count = source->header.max_key_count;
    self->conflict_start_ms = 0;
    pthread_mutex_unlock(&self->lock);
    return DIBS_OK;
}

static index_status get_status(filter_backend *base) {
    redis_backend *self = (redis_backend *)base;
    index_status status = {0};
    pthread_mutex_lock(&self->lock);
    if (self->is_loaded) {
        status = (index_status){true, self->map.shape, .max_key_count = self->max_key_count};
    }
    pthread_mutex_unlock(&self->lock);
    return status;
}

static void free_backend(filter_backend *base) {
    free_idle_clients((redis_backend *)base);
    free(base);
}

dibs_status redis_backend_create(const char *url, connection_pool *pool, filter_backend **backend,
                                 dibs_error *error) {
    redis_url parsed;
    TRY(redis_url_parse(url, &parsed, error));
    if (!parsed.key[0]) {
        memcpy(parsed.key, DEFAULT_KEY, sizeof DEFAULT_KEY);
    }
    if (!parsed.timeout_ms) {
        parsed.timeout_ms = DEFAULT_TIMEOUT_MS;
    }
    redis_backend *self = malloc(sizeof *self);
    if (!self) {
        return FAIL_MEMORY(error);
    }
    *self = (redis_backend){
        .base = {advance_filter, probe_filter, get_status, NULL, install_filter, free_backend},
        .url = parsed,
        .pool = pool,
        .replay_lock = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    *backend = &self->base;
    return DIBS_OK;
}
