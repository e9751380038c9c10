/* Lookup method: GLib's hash table over packed strings, with XXH3 as the hash function. */
#include "method.h"

#include <dibs/filter.h>

#include <glib.h>
#include <string.h>
#include <sys/mman.h>

static GHashTable *table;

static guint hash_name(gconstpointer name) {
    return (guint)dibs_filter_hash(0, name, strlen(name));
}

static void load_names(const char *path) {
    size_t size;
    char *text = map_file(path, &size);
    GStringChunk *strings = g_string_chunk_new(1 << 20);
    table = g_hash_table_new(hash_name, g_str_equal);
    for (char *name = text, *end; (end = memchr(name, '\n', (size_t)(text + size - name)));) {
        g_hash_table_add(table, g_string_chunk_insert_len(strings, name, end - name));
        name = end + 1;
    }
    munmap(text, size);
}

static void check_names(const dibs_text *names, size_t count, bool *taken) {
    for (size_t i = 0; i < count; i++) {
        taken[i] = g_hash_table_contains(table, names[i].bytes);
    }
}

static uint64_t get_read_count(void) {
    return 0;
}

const method hash_map_method = {"hash-map", load_names, check_names, get_read_count};
