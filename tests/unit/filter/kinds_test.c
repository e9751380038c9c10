/* Behavior specific to each kind, and the positions of a key's bits. */
#include "support.h"

static dibs_filter_layer get_first_layer(const dibs_filter *filter) {
    dibs_filter_layer layer;
    assert_true(dibs_filter_layer_at(filter, 0, &layer));
    return layer;
}

static void empty_filter_matches_nothing(void **state) {
    (void)state;
    FOR_EACH_KIND(kind) {
        dibs_filter *filter = make_filter(kind, 0, 0.01, 0);
        dibs_filter_info info = dibs_filter_measure(filter);
        assert_int_equal(count_matches(filter, 0, 10000), 0);
        assert_int_equal(info.estimated_items, 0);
        assert_true(info.current_rate == 0 && info.fill == 0 && !info.saturated);
        dibs_filter_free(filter);
    }
}

static void positions_equal_the_bits_set_by_add(void **state) {
    (void)state;
    FOR_EACH_KIND(kind) {
        dibs_filter *filter = make_filter(kind, 1000, 1e-6, UINT64_MAX - 5);
        dibs_filter_layer layer = get_first_layer(filter);
        uint8_t *expected = calloc(layer.size, 1);
        for (uint64_t key = 0; key < 100; key++) {
            uint64_t positions[DIBS_FILTER_MAX_HASHES];
            dibs_filter_positions(&layer.shape, &key, sizeof key, positions);
            for (size_t i = 0; i < layer.shape.hashes; i++) {
                if (kind == DIBS_FILTER_COUNTING) {
                    expected[positions[i] / 2] += 1 << (positions[i] % 2 * 4);
                } else {
                    expected[positions[i] / 8] |= 1 << (positions[i] % 8);
                }
            }
        }
        add_range(filter, 0, 100);
        assert_memory_equal(layer.bytes, expected, layer.size);
        assert_false(dibs_filter_layer_at(filter, 1, &layer));
        free(expected);
        dibs_filter_free(filter);
    }
}

static void check_positions_above_32_bits(void) {
    dibs_filter *filter = make_shaped((dibs_filter_shape){.bits = UINT64_C(3) << 31, .hashes = 8});
    dibs_filter_layer layer = get_first_layer(filter);
    add_range(filter, 0, 16);
    size_t high = 0;
    for (uint64_t key = 0; key < 16; key++) {
        uint64_t positions[8];
        dibs_filter_positions(&layer.shape, &key, sizeof key, positions);
        assert_true(layer.bytes[positions[0] / 8] >> positions[0] % 8 & 1);
        high += positions[0] > UINT32_MAX;
    }
    assert_true(high > 0);
    assert_int_equal(count_matches(filter, 0, 32), 16);
    dibs_filter_free(filter);
}

static void blocked_filter_uses_positions_above_32_bits(void **state) {
    (void)state;
    run_with_each_kernel(check_positions_above_32_bits);
}

static void classic_positions_match_murmur3_test_vectors(void **state) {
    (void)state;
    const struct {
        const char *key;
        uint32_t seed, hash;
    } vectors[] = {
        {"", 0, 0},
        {"", 1, 0x514E28B7},
        {"", 0xFFFFFFFF, 0x81F16F39},
        {"\xFF\xFF\xFF\xFF", 0, 0x76293B50},
        {"a", 0x9747B28C, 0x7FA09EA6},
        {"ab", 0x9747B28C, 0x74875592},
        {"abc", 0x9747B28C, 0xC84A62DD},
        {"abcd", 0x9747B28C, 0xF0478627},
        {"Hello, world!", 0x9747B28C, 0x24884CBA},
        {"The quick brown fox jumps over the lazy dog", 0x9747B28C, 0x2FA826CD},
    };
    for (size_t i = 0; i < COUNT_OF(vectors); i++) {
        for (uint32_t call_index = 0; call_index < 20; call_index++) {
            uint64_t positions[20];
            dibs_filter_shape shape = {.kind = DIBS_FILTER_CLASSIC,
                                       .hashes = 20,
                                       .bits = UINT64_C(1) << 32,
                                       .seed = vectors[i].seed - call_index * 0xFBA4C795};
            dibs_filter_positions(&shape, vectors[i].key, strlen(vectors[i].key), positions);
            assert_int_equal(positions[call_index], vectors[i].hash);
            for (shape.bits = 1; shape.bits >> 32 == 0; shape.bits += 1 + shape.bits / 3) {
                dibs_filter_positions(&shape, vectors[i].key, strlen(vectors[i].key), positions);
                assert_int_equal(positions[call_index], vectors[i].hash % shape.bits);
            }
        }
    }
}

static void classic_filter_of_maximum_size_finds_its_keys(void **state) {
    (void)state;
    dibs_filter *filter = make_shaped(
        (dibs_filter_shape){.kind = DIBS_FILTER_CLASSIC, .bits = UINT64_C(1) << 32, .hashes = 1});
    assert_ok(dibs_filter_add(filter, "batman", 6));
    assert_true(dibs_filter_may_contain(filter, "batman", 6));
    assert_false(dibs_filter_may_contain(filter, "robin", 5));
    assert_int_equal(dibs_filter_add_many(filter, dibs_filter_hashes(NULL, 0)),
                     DIBS_FILTER_UNSUPPORTED);
    dibs_filter_free(filter);
}

static void overfilled_filter_is_reported_as_saturated(void **state) {
    (void)state;
    for (uint64_t bits = 1; bits <= 10; bits += 9) {
        dibs_filter *filter = make_shaped(
            (dibs_filter_shape){.kind = DIBS_FILTER_CLASSIC, .bits = bits, .hashes = 3});
        assert_int_equal(dibs_filter_measure(filter).estimated_items, 0);
        add_range(filter, 0, 100);
        dibs_filter_info info = dibs_filter_measure(filter);
        assert_int_equal(info.bytes, (bits + 7) / 8);
        assert_true(info.fill == 1 && info.current_rate > 0.999 && info.current_rate <= 1);
        assert_true(info.saturated);
        assert_in_range(info.estimated_items, 1, 100);
        dibs_filter_free(filter);
    }
}

static void removing_every_key_leaves_an_empty_filter(void **state) {
    (void)state;
    dibs_filter *filter = make_filter(DIBS_FILTER_COUNTING, 5000, 1e-6, 0);
    dibs_filter *empty = make_filter(DIBS_FILTER_COUNTING, 5000, 1e-6, 0);
    add_range(filter, 0, 5000);
    for (uint64_t key = 5100; key-- > 0;) {
        bool removed;
        assert_ok(dibs_filter_remove(filter, &key, sizeof key, &removed));
        assert_int_equal(removed, key < 5000);
        assert_true(key % 500 != 0 || count_matches(filter, 0, key) == key);
    }
    assert_same_bytes(filter, empty);
    dibs_filter_free(filter);
    dibs_filter_free(empty);
}

static void check_counter_saturation(void) {
    dibs_filter *filter =
        make_shaped((dibs_filter_shape){.kind = DIBS_FILTER_COUNTING, .bits = 512, .hashes = 8});
    add_range(filter, 0, 260);
    for (uint64_t key = 259; key > 0; key--) {
        assert_ok(dibs_filter_remove_many(filter, dibs_filter_integers(&key, 1), NULL));
        assert_int_equal(count_matches(filter, 0, key), key);
    }
    dibs_filter_free(filter);
}

static void saturated_counter_causes_no_false_negative(void **state) {
    (void)state;
    run_with_each_kernel(check_counter_saturation);
}

static void remove_is_unsupported_unless_counting(void **state) {
    (void)state;
    FOR_EACH_KIND(kind) {
        dibs_filter *filter = make_filter(kind, 10, 0.01, 0);
        bool counting = kind == DIBS_FILTER_COUNTING;
        assert_ok(dibs_filter_add(filter, "a", 1));
        assert_int_equal(dibs_filter_remove(filter, "a", 1, NULL),
                         counting ? DIBS_FILTER_OK : DIBS_FILTER_UNSUPPORTED);
        assert_int_equal(dibs_filter_may_contain(filter, "a", 1), !counting);
        dibs_filter_free(filter);
    }
}

static void duplicate_keys_add_no_layer(void **state) {
    (void)state;
    dibs_filter *filter = make_filter(DIBS_FILTER_GROWING, 2000, 1e-9, 0);
    for (int i = 0; i < 5; i++) {
        add_range(filter, 0, 2000);
    }
    assert_int_equal(dibs_filter_measure(filter).layers, 1);
    add_range(filter, 2000, 1);
    assert_int_equal(dibs_filter_measure(filter).layers, 2);
    assert_int_equal(dibs_filter_measure(filter).estimated_items, 2001);
    dibs_filter_free(filter);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(empty_filter_matches_nothing),
        cmocka_unit_test(positions_equal_the_bits_set_by_add),
        cmocka_unit_test(blocked_filter_uses_positions_above_32_bits),
        cmocka_unit_test(classic_positions_match_murmur3_test_vectors),
        cmocka_unit_test(classic_filter_of_maximum_size_finds_its_keys),
        cmocka_unit_test(overfilled_filter_is_reported_as_saturated),
        cmocka_unit_test(removing_every_key_leaves_an_empty_filter),
        cmocka_unit_test(saturated_counter_causes_no_false_negative),
        cmocka_unit_test(remove_is_unsupported_unless_counting),
        cmocka_unit_test(duplicate_keys_add_no_layer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
