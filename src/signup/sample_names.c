/* After some single words, names come in rounds. A round has each pair of words once, shuffled,
 * and gives the pair a number that it has in no other round. */
#include "signup/sample_names.h"

#include "base/hash.h"
#include "base/text.h"
#include "signup/sample_words.h"

#define FIRST_WORD_COUNT COUNT_OF(first_words)
#define SECOND_WORD_COUNT COUNT_OF(second_words)

/* Each pair has no number in one of this many first rounds. */
#define UNNUMBERED_ROUNDS 4
/* The next rounds use the most common suffixes: 1 to 99, and birth years. */
#define SHORT_NUMBERS 99
#define FIRST_YEAR 1965
#define YEARS 48

/* A prime above FIRST_WORD_COUNT, so that its multiples visit every word. */
#define WORD_STRIDE 7919

/* Returns a different number in each round for the same `pair_hash`; 0 means no suffix. */
static uint64_t get_number_suffix(uint64_t round, uint32_t pair_hash) {
    if (round == pair_hash % UNNUMBERED_ROUNDS) {
        return 0;
    }
    round -= round > pair_hash % UNNUMBERED_ROUNDS;
    if (round < SHORT_NUMBERS + YEARS) {
        uint64_t index = (round + pair_hash) % (SHORT_NUMBERS + YEARS);
        return index < SHORT_NUMBERS ? index + 1 : index - SHORT_NUMBERS + FIRST_YEAR;
    }
    uint64_t number = round - YEARS + 1;
    return number < FIRST_YEAR ? number : number + YEARS;
}

static char *write_word(char *end, const char *word, bool is_capitalized) {
    char *next = stpcpy(end, word);
    *end = (char)(*end - is_capitalized * ('a' - 'A'));
    return next;
}

static char *write_number(char *end, uint64_t number) {
    for (uint64_t rest = number; rest; rest /= 10) {
        end++;
    }
    *end = '\0';
    for (char *digit = end; number; number /= 10) {
        *--digit = (char)('0' + number % 10);
    }
    return end;
}

static char *write_pair(uint64_t index, char *name) {
    /* A two-round Feistel network: a permutation, so no two indexes give the same pair. */
    uint64_t round = index / (FIRST_WORD_COUNT * SECOND_WORD_COUNT);
    uint64_t second = index % SECOND_WORD_COUNT;
    uint64_t first =
        (index / SECOND_WORD_COUNT + (uint32_t)hash_uint64(second, round)) % FIRST_WORD_COUNT;
    second = (second + (uint32_t)hash_uint64(first, ~round)) % SECOND_WORD_COUNT;

    static const char separators[16] = "___..-";
    uint64_t style = hash_uint64(index, 0);
    bool is_capitalized = (style >> 8) % 8 == 0;
    char *end = write_word(name, first_words[first], is_capitalized);
    *end = separators[style % sizeof separators];
    end = write_word(end + (*end != '\0'), second_words[second], is_capitalized);
    return write_number(end, get_number_suffix(round, (uint32_t)hash_uint64(first, second)));
}

size_t generate_sample_name(uint64_t index, char name[SAMPLE_NAME_BYTES]) {
    static const char *const fixed_names[] = {"batman", "superman"};
    if (index < COUNT_OF(fixed_names)) {
        return (size_t)(stpcpy(name, fixed_names[index]) - name);
    }
    index -= COUNT_OF(fixed_names);
    if (index < FIRST_WORD_COUNT) {
        return (size_t)(stpcpy(name, first_words[index * WORD_STRIDE % FIRST_WORD_COUNT]) - name);
    }
    return (size_t)(write_pair(index - FIRST_WORD_COUNT, name) - name);
}
