/* Serializes a filter to a stream or buffer, and deserializes it from a stream, buffer or mapping.
 * All input is untrusted. */
#include "filter/format.h"

#include <stdlib.h>
#include <string.h>

typedef struct source {
    XXH3_state_t checksum;
    dibs_filter_reader *reader; /* NULL to read from `memory` */
    void *context;
    const uint8_t *memory;
    uint64_t size, offset;
    bool in_place; /* layers point into `memory` */
} source;

static dibs_filter_status read_bytes(source *in, void *bytes, size_t size) {
    if (size > in->size - in->offset) {
        return DIBS_FILTER_TRUNCATED;
    }
    if (in->reader) {
        dibs_filter_status status = in->reader(in->context, bytes, size);
        if (status != DIBS_FILTER_OK) {
            return status;
        }
    } else if (bytes != in->memory + in->offset) {
        memcpy(bytes, in->memory + in->offset, size);
    }
    in->offset += size;
    XXH3_64bits_update(&in->checksum, bytes, size);
    return DIBS_FILTER_OK;
}

/* Reads a header's words from index `first`, and verifies its checksum. */
static dibs_filter_status read_header(source *in, uint64_t header[HEADER_WORDS], size_t first) {
    dibs_filter_status status =
        read_bytes(in, header + first, HEADER_SIZE - first * sizeof *header);
    if (status == DIBS_FILTER_OK && header[HEADER_CHECKSUM] != get_header_checksum(header)) {
        return DIBS_FILTER_DAMAGED;
    }
    return status;
}

static dibs_filter_status read_file_header(source *in, dibs_filter_shape *shape, uint64_t *layers) {
    uint64_t header[HEADER_WORDS];
    dibs_filter_status status = read_bytes(in, header, MAGIC_SIZE);
    if (status == DIBS_FILTER_TRUNCATED ||
        (status == DIBS_FILTER_OK && memcmp(header, FORMAT_MAGIC, MAGIC_SIZE) != 0)) {
        return DIBS_FILTER_NOT_A_FILTER;
    }
    if (status == DIBS_FILTER_OK) {
        status = read_header(in, header, HEADER_VERSION);
    }
    if (status != DIBS_FILTER_OK) {
        return status;
    }
    if (header[HEADER_VERSION] > FORMAT_VERSION || header[HEADER_KIND] > DIBS_FILTER_GROWING) {
        return DIBS_FILTER_NEWER_VERSION;
    }
    *shape = (dibs_filter_shape){
        .kind = (dibs_filter_kind)header[HEADER_KIND],
        .seed = header[HEADER_SEED],
        .capacity = header[HEADER_CAPACITY],
        .rate = (rate_bits){.word = header[HEADER_RATE]}.rate,
    };
    *layers = header[HEADER_LAYER_COUNT];
    uint64_t max_layers = shape->kind == DIBS_FILTER_GROWING ? MAX_LAYERS : 1;
    bool is_valid = header[HEADER_VERSION] > 0 && *layers > 0 && *layers <= max_layers;
    return is_valid ? DIBS_FILTER_OK : DIBS_FILTER_DAMAGED;
}

static dibs_filter_status read_layer_header(source *in, const dibs_filter_shape *filter_shape,
                                            layer *target) {
    uint64_t header[HEADER_WORDS];
    dibs_filter_status status = read_header(in, header, 0);
    if (status != DIBS_FILTER_OK) {
        return status;
    }
    dibs_filter_shape shape = {
        .kind = filter_shape->kind,
        .hashes = (uint32_t)header[LAYER_HASHES],
        .bits = header[LAYER_BITS],
        .seed = filter_shape->seed,
        .capacity = header[LAYER_CAPACITY],
        .rate = (rate_bits){.word = header[LAYER_RATE]}.rate,
    };
    if (dibs_filter_check_shape(&shape) != DIBS_FILTER_OK || shape.hashes != header[LAYER_HASHES] ||
        header[LAYER_ITEMS] > shape.capacity ||
        (header[LAYER_RESERVED] | header[LAYER_RESERVED + 1])) {
        return DIBS_FILTER_DAMAGED;
    }
    if (shape.kind == DIBS_FILTER_GROWING) {
        shape.kind = DIBS_FILTER_BLOCKED;
    }
    init_layer(target, &shape);
    target->items = header[LAYER_ITEMS];
    return get_layer_size(target) <= in->size - in->offset ? DIBS_FILTER_OK : DIBS_FILTER_TRUNCATED;
}

static dibs_filter_status read_blocks(source *in, layer *target) {
    dibs_filter_status status = DIBS_FILTER_OK;
    if (in->in_place) {
        target->words = (uint64_t *)(in->memory + in->offset);
    } else {
        status = allocate_layer(target);
    }
    size_t size = get_layer_size(target);
    for (size_t done = 0; done < size && status == DIBS_FILTER_OK; done += TRANSFER_SIZE) {
        status =
            read_bytes(in, (uint8_t *)target->words + done, min_size(TRANSFER_SIZE, size - done));
    }
    return status;
}

/* A classic filter's last block may end in padding, which must be zero. */
static bool has_nonzero_padding(const layer *loaded) {
    uint64_t padding = 0;
    for (uint64_t bit = loaded->shape.bits; bit < loaded->block_count * BLOCK_BITS; bit++) {
        padding |= loaded->words[bit / 64] >> bit % 64 & 1;
    }
    return padding;
}

/* Creates *filter on the first call, because the first layer's header completes the shape. */
static dibs_filter_status read_layer(source *in, dibs_filter_shape *shape, dibs_filter **filter) {
    layer next;
    dibs_filter_status status = read_layer_header(in, shape, &next);
    if (status == DIBS_FILTER_OK && !*filter) {
        shape->bits = next.shape.bits;
        shape->hashes = next.shape.hashes;
        bool is_valid = dibs_filter_check_shape(shape) == DIBS_FILTER_OK;
        status = is_valid ? create_filter_handle(filter, shape) : DIBS_FILTER_DAMAGED;
    }
    if (status != DIBS_FILTER_OK) {
        return status;
    }
    layer *target = &(*filter)->layers[(*filter)->layer_count++];
    *target = next;
    status = read_blocks(in, target);
    return status == DIBS_FILTER_OK && has_nonzero_padding(target) ? DIBS_FILTER_DAMAGED : status;
}

static dibs_filter_status verify_checksum(source *in) {
    uint64_t expected = XXH3_64bits_digest(&in->checksum);
    uint64_t actual;
    dibs_filter_status status = read_bytes(in, &actual, CHECKSUM_SIZE);
    if (status != DIBS_FILTER_OK) {
        return status;
    }
    bool at_end = in->size == UNKNOWN_SIZE || in->offset == in->size;
    return actual == expected && at_end ? DIBS_FILTER_OK : DIBS_FILTER_DAMAGED;
}

static dibs_filter_status load_filter(dibs_filter **filter, source *in) {
    *filter = NULL;
    XXH3_64bits_reset(&in->checksum);
    dibs_filter_shape shape;
    uint64_t layers = 0;
    dibs_filter_status status = read_file_header(in, &shape, &layers);
    for (uint64_t i = 0; i < layers && status == DIBS_FILTER_OK; i++) {
        status = read_layer(in, &shape, filter);
    }
    if (status == DIBS_FILTER_OK) {
        status = verify_checksum(in);
    }
    if (status != DIBS_FILTER_OK) {
        dibs_filter_free(*filter);
        *filter = NULL;
    }
    return status;
}

dibs_filter_status load_from_reader(dibs_filter **filter, dibs_filter_reader *reader, void *context,
                                    uint64_t size) {
    return load_filter(filter, &(source){.reader = reader, .context = context, .size = size});
}

dibs_filter_status load_from_mapping(dibs_filter **filter, void *mapping, size_t size) {
    dibs_filter_status status =
        load_filter(filter, &(source){.memory = mapping, .size = size, .in_place = true});
    if (status == DIBS_FILTER_OK) {
        (*filter)->mapping = mapping;
        (*filter)->mapping_size = size;
        select_entry_points(*filter);
    }
    return status;
}

dibs_filter_status dibs_filter_load_stream(dibs_filter **filter, dibs_filter_reader *reader,
                                           void *context) {
    return load_from_reader(filter, reader, context, UNKNOWN_SIZE);
}

dibs_filter_status dibs_filter_load_buffer(dibs_filter **filter, const void *buffer, size_t size) {
    return load_filter(filter, &(source){.memory = buffer, .size = size});
}

/* After a failure, further writes do nothing. */
typedef struct sink {
    XXH3_state_t checksum;
    dibs_filter_writer *writer;
    void *context;
    dibs_filter_status status;
} sink;

static void write_bytes(sink *out, const void *bytes, size_t size) {
    if (out->status == DIBS_FILTER_OK) {
        XXH3_64bits_update(&out->checksum, bytes, size);
        out->status = out->writer(out->context, bytes, size);
    }
}

static void write_header(sink *out, uint64_t header[HEADER_WORDS]) {
    header[HEADER_CHECKSUM] = get_header_checksum(header);
    write_bytes(out, header, HEADER_SIZE);
}

/* Copies each chunk first, so that the checksum matches the output despite a concurrent writer. */
static void write_layer(sink *out, const layer *saved, uint64_t *copy) {
    write_header(out, (uint64_t[HEADER_WORDS]){
                          [LAYER_BITS] = saved->shape.bits,
                          [LAYER_HASHES] = saved->shape.hashes,
                          [LAYER_CAPACITY] = saved->shape.capacity,
                          [LAYER_RATE] = (rate_bits){saved->shape.rate}.word,
                          [LAYER_ITEMS] = load_word(&saved->items),
                      });
    const uint64_t *words = saved->words;
    size_t remaining = get_word_count(saved);
    while (remaining > 0 && out->status == DIBS_FILTER_OK) {
        size_t count = min_size(remaining, TRANSFER_SIZE / sizeof *copy);
        for (size_t i = 0; i < count; i++) {
            copy[i] = load_word(&words[i]);
        }
        write_bytes(out, copy, count * sizeof *copy);
        words += count;
        remaining -= count;
    }
}

dibs_filter_status dibs_filter_save_stream(const dibs_filter *filter, dibs_filter_writer *writer,
                                           void *context) {
    uint64_t *copy = malloc(TRANSFER_SIZE);
    if (!copy) {
        return DIBS_FILTER_NO_MEMORY;
    }
    sink out = {.writer = writer, .context = context};
    XXH3_64bits_reset(&out.checksum);
    unsigned layers = filter->layer_count;
    uint64_t header[HEADER_WORDS] = {
        [HEADER_VERSION] = FORMAT_VERSION,
        [HEADER_KIND] = filter->shape.kind,
        [HEADER_SEED] = filter->shape.seed,
        [HEADER_CAPACITY] = filter->shape.capacity,
        [HEADER_RATE] = (rate_bits){filter->shape.rate}.word,
        [HEADER_LAYER_COUNT] = layers,
    };
    memcpy(&header[HEADER_MAGIC], FORMAT_MAGIC, MAGIC_SIZE);
    write_header(&out, header);
    for (unsigned i = 0; i < layers; i++) {
        write_layer(&out, &filter->layers[i], copy);
    }
    uint64_t checksum = XXH3_64bits_digest(&out.checksum);
    write_bytes(&out, &checksum, CHECKSUM_SIZE);
    free(copy);
    return out.status;
}

uint64_t dibs_filter_saved_size(const dibs_filter *filter) {
    uint64_t size = HEADER_SIZE + CHECKSUM_SIZE;
    for (unsigned i = 0; i < filter->layer_count; i++) {
        size += HEADER_SIZE + get_layer_size(&filter->layers[i]);
    }
    return size;
}

typedef struct output_buffer {
    uint8_t *next;
    size_t remaining;
} output_buffer;

static dibs_filter_status write_to_buffer(void *context, const void *bytes, size_t size) {
    output_buffer *output = context;
    if (size > output->remaining) {
        return DIBS_FILTER_TRUNCATED;
    }
    memcpy(output->next, bytes, size);
    output->next += size;
    output->remaining -= size;
    return DIBS_FILTER_OK;
}

dibs_filter_status dibs_filter_save_buffer(const dibs_filter *filter, void *buffer, size_t size) {
    return dibs_filter_save_stream(filter, write_to_buffer, &(output_buffer){buffer, size});
}
