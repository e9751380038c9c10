/* Times one lookup method, and prints its metrics as JSON. Each method runs in its own process,
 * so that its memory can be measured. QUERIES and ANSWERS come from bench-names. */
#include "base/clock.h"
#include "base/text.h"
#include "method.h"

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct workload {
    dibs_text *names;
    const char *answers;
    size_t count;
    size_t batch;
    size_t next;
} workload;

char *map_file(const char *path, size_t *size) {
    int file = open(path, O_RDONLY);
    struct stat file_info;
    if (file < 0 || fstat(file, &file_info) != 0) {
        err(2, "%s", path);
    }
    *size = (size_t)file_info.st_size;
    char *bytes = mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED) {
        err(2, "%s", path);
    }
    close(file);
    return bytes;
}

static void load_queries(workload *load, const char *queries, const char *answers) {
    size_t size;
    char *text = map_file(queries, &size);
    load->answers = map_file(answers, &load->count);
    load->names = calloc(load->count, sizeof *load->names);
    if (!load->names) {
        err(2, "%s", queries);
    }
    for (size_t i = 0; i < load->count; i++) {
        load->names[i] = dibs_text_of(strsep(&text, "\n"));
    }
}

static void check_batch(const method *implementation, workload *load) {
    if (load->next + load->batch > load->count) {
        load->next = 0;
    }
    bool taken[MAX_BATCH_SIZE];
    implementation->check_names(load->names + load->next, load->batch, taken);
    if (memcmp(taken, load->answers + load->next, load->batch) != 0) {
        errx(1, "%s returned a wrong answer in the batch that starts at query %zu",
             implementation->name, load->next + 1);
    }
    load->next += load->batch;
}

/* Returns the elapsed seconds. A clock read costs as much as a check, so their interval grows. */
static double run_checks(const method *implementation, workload *load, double seconds,
                         double *checks) {
    int64_t start = clock_nanoseconds(CLOCK_MONOTONIC);
    double elapsed = 0;
    for (size_t calls = 0; elapsed < seconds;) {
        for (size_t call_limit = calls + calls / 16 + 1; calls < call_limit; calls++) {
            check_batch(implementation, load);
        }
        *checks = (double)(calls * load->batch);
        elapsed = (double)(clock_nanoseconds(CLOCK_MONOTONIC) - start) / 1e9;
    }
    return elapsed;
}

static double read_status_bytes(const char *field) {
    char status[8192] = {0};
    int file = open("/proc/self/status", O_RDONLY);
    if (file < 0 || read(file, status, sizeof status - 1) < 0 || !strstr(status, field)) {
        errx(2, "/proc/self/status has no field %s", field);
    }
    close(file);
    return strtod(strstr(status, field) + strlen(field), NULL) * 1024;
}

static void measure_method(const method *implementation, const char *source, workload *load,
                           double seconds) {
    double anonymous = read_status_bytes("RssAnon:");
    double resident = read_status_bytes("VmRSS:");
    double checks = 0;
    implementation->open(source);
    run_checks(implementation, load, seconds / 2, &checks); /* warm-up */
    uint64_t initial_read_count = implementation->get_read_count();
    double elapsed = run_checks(implementation, load, seconds, &checks);
    printf("{\"checks\":%g,\"reads\":%g,\"memory\":%g,\"resident\":%g}\n", checks / elapsed,
           (double)(implementation->get_read_count() - initial_read_count) * 1000 / checks,
           read_status_bytes("RssAnon:") - anonymous, read_status_bytes("VmRSS:") - resident);
}

int main(int argc, char **argv) {
    static const method *const methods[] = {&sqlite_method, &hash_map_method, &dibs_method};
    static workload load;
    for (size_t i = 0; argc == 7 && i < COUNT_OF(methods); i++) {
        load.batch = strtoul(argv[5], NULL, 10);
        if (strcmp(argv[1], methods[i]->name) == 0 && load.batch && load.batch <= MAX_BATCH_SIZE) {
            load_queries(&load, argv[3], argv[4]);
            if (load.count < load.batch) {
                errx(2, "%zu queries are fewer than BATCH (%zu)", load.count, load.batch);
            }
            measure_method(methods[i], argv[2], &load, strtod(argv[6], NULL));
            return 0;
        }
    }
    errx(2, "usage: bench-lookups sqlite|hash-map|dibs SOURCE QUERIES ANSWERS BATCH SECONDS");
}
