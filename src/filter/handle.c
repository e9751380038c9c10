/* Allocation, write locking and destruction of a filter and its layers. */
#include "filter/handle.h"
#include "filter/kernel.h"
#include "filter/sizing.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    HUGE_PAGE_SIZE = 2 << 20
};

void init_layer(layer *self, const dibs_filter_shape *shape) {
    *self = (layer){.shape = *shape, .block_count = (shape->bits + BLOCK_BITS - 1) / BLOCK_BITS};
}

/* Probes are random accesses, so with 4 KiB pages nearly every one would also miss the TLB. */
static dibs_filter_status allocate_huge_pages(layer *self) {
    size_t size = (get_layer_size(self) + HUGE_PAGE_SIZE - 1) / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE;
    uint8_t *memory = mmap(NULL, size + HUGE_PAGE_SIZE, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        return DIBS_FILTER_NO_MEMORY;
    }
    self->memory = memory;
    self->mapped_size = size + HUGE_PAGE_SIZE;
    self->words = (uint64_t *)(memory + -(uintptr_t)memory % HUGE_PAGE_SIZE);
    (void)madvise(self->words, size, MADV_HUGEPAGE); /* only a hint */
    return DIBS_FILTER_OK;
}

dibs_filter_status allocate_layer(layer *self) {
    if (get_layer_size(self) >= HUGE_PAGE_SIZE) {
        return allocate_huge_pages(self);
    }
    self->memory = aligned_alloc(BLOCK_BYTES, get_layer_size(self));
    if (!self->memory) {
        return DIBS_FILTER_NO_MEMORY;
    }
    self->words = memset(self->memory, 0, get_layer_size(self));
    return DIBS_FILTER_OK;
}

static void free_layer(layer *self) {
    if (self->mapped_size) {
        munmap(self->memory, self->mapped_size);
    } else {
        free(self->memory);
    }
}

dibs_filter_status create_filter_handle(dibs_filter **filter, const dibs_filter_shape *shape) {
    *filter = NULL;
    dibs_filter_status status = dibs_filter_check_shape(shape);
    if (status != DIBS_FILTER_OK) {
        return status;
    }
    const kernel *selected = select_kernel();
    if (!selected) {
        return DIBS_FILTER_BAD_CPU;
    }
    size_t max_layers = shape->kind == DIBS_FILTER_GROWING ? MAX_LAYERS : 1;
    dibs_filter *created = calloc(1, sizeof *created + max_layers * sizeof(layer));
    if (!created) {
        return DIBS_FILTER_NO_MEMORY;
    }
    created->shape = *shape;
    created->kernel = selected;
    created->write_mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    select_entry_points(created);
    *filter = created;
    return DIBS_FILTER_OK;
}

dibs_filter_status append_layer(dibs_filter *filter, const dibs_filter_shape *shape) {
    layer *added = &filter->layers[filter->layer_count];
    init_layer(added, shape);
    dibs_filter_status status = allocate_layer(added);
    if (status == DIBS_FILTER_OK) {
        filter->layer_count++;
    }
    return status;
}

/* Writers use a mutex: an atomic read-modify-write per lane costs 15 times a plain add, and could
 * not make add-if-new report a key as new to exactly one thread. */
dibs_filter_status begin_filter_write(dibs_filter *filter) {
    if (filter->mapping) {
        return DIBS_FILTER_READ_ONLY;
    }
    if (filter->shared) {
        pthread_mutex_lock(&filter->write_mutex);
    }
    return DIBS_FILTER_OK;
}

void end_filter_write(dibs_filter *filter) {
    if (filter->shared) {
        pthread_mutex_unlock(&filter->write_mutex);
    }
}

dibs_filter_status dibs_filter_create_shaped(dibs_filter **filter, const dibs_filter_shape *shape) {
    dibs_filter_status status = create_filter_handle(filter, shape);
    if (status != DIBS_FILTER_OK) {
        return status;
    }
    dibs_filter_shape first = get_first_layer_shape(shape);
    status = append_layer(*filter, &first);
    if (status != DIBS_FILTER_OK) {
        dibs_filter_free(*filter);
        *filter = NULL;
    }
    return status;
}

dibs_filter_status dibs_filter_create(dibs_filter **filter, uint64_t items, double rate) {
    *filter = NULL;
    dibs_filter_shape shape;
    dibs_filter_status status = dibs_filter_plan(&shape, DIBS_FILTER_BLOCKED, items, rate);
    return status == DIBS_FILTER_OK ? dibs_filter_create_shaped(filter, &shape) : status;
}

void dibs_filter_share(dibs_filter *filter) {
    filter->shared = true;
    select_entry_points(filter);
}

void dibs_filter_free(dibs_filter *filter) {
    if (!filter) {
        return;
    }
    for (unsigned i = 0; i < filter->layer_count; i++) {
        free_layer(&filter->layers[i]);
    }
    if (filter->mapping) {
        munmap(filter->mapping, filter->mapping_size);
    }
    pthread_mutex_destroy(&filter->write_mutex);
    free(filter);
}
