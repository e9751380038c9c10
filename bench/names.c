/* Prints the names that the benchmarks use.
 *
 *     bench-names COUNT                              the first COUNT sample names
 *     bench-names COUNT TAKEN FREE_PERCENT ANSWERS   queries against the first TAKEN of them
 *
 * The file ANSWERS receives one byte per query: 1 if the name is taken, else 0. */
#include "signup/sample_names.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static void print_name(uint64_t index) {
    char name[SAMPLE_NAME_BYTES];
    generate_sample_name(index, name);
    puts(name);
}

static bool print_queries(uint64_t count, uint64_t taken, uint64_t free_percent, const char *path) {
    FILE *answers = fopen(path, "wb");
    if (!answers) {
        return false;
    }
    srand48(1);
    for (uint64_t i = 0; i < count; i++) {
        bool is_taken = drand48() * 100 >= (double)free_percent;
        print_name(is_taken ? (uint64_t)(drand48() * (double)taken) : taken + i);
        putc(is_taken, answers);
    }
    bool is_written = !ferror(answers);
    return fclose(answers) == 0 && is_written;
}

static uint64_t parse_number(const char *text) {
    return strtoull(text, NULL, 10);
}

int main(int argc, char **argv) {
    bool is_written = true;
    if (argc == 2) {
        for (uint64_t i = 0, names = parse_number(argv[1]); i < names; i++) {
            print_name(i);
        }
    } else if (argc == 5) {
        is_written = print_queries(parse_number(argv[1]), parse_number(argv[2]),
                                   parse_number(argv[3]), argv[4]);
    } else {
        fputs("Usage: bench-names COUNT [TAKEN FREE_PERCENT ANSWERS]\n", stderr);
        return 2;
    }
    if (!is_written || fflush(stdout) != 0 || ferror(stdout)) {
        perror("bench-names");
        return 2;
    }
    return 0;
}
