/* Generated usernames, for the demo and for benchmarks. */
#ifndef DIBS_SIGNUP_SAMPLE_NAMES_H
#define DIBS_SIGNUP_SAMPLE_NAMES_H

#include <stddef.h>
#include <stdint.h>

#define SAMPLE_NAME_BYTES 32

/* Writes name number `index` as a C string, and returns its length. Under the default policy
 * the first 2^63 can all be claimed: none is invalid, reserved or similar to another. The first two
 * are `batman` and `superman`; the rest are in a pseudorandom order, the same on every machine. */
size_t generate_sample_name(uint64_t index, char name[SAMPLE_NAME_BYTES]);

#endif
