# Link options and targets that add_unit_tests() does not provide.
foreach(call malloc calloc aligned_alloc mmap fsync renameat write)
    target_link_options(filter_fault_test PRIVATE LINKER:--wrap=${call})
endforeach()

add_executable(filter_long_rates long/rates.c support.c)
target_include_directories(filter_long_rates PRIVATE ..)
target_link_libraries(filter_long_rates PRIVATE dibs-filter PkgConfig::CMOCKA)

# Builds an example of the filter library, and compares its entire output with `output`.
function(add_filter_example name output)
    add_executable(${name} ${PROJECT_SOURCE_DIR}/examples/${name}.c)
    target_link_libraries(${name} PRIVATE dibs-filter)
    add_test(NAME example_${name} COMMAND ${name})
    set_tests_properties(example_${name} PROPERTIES PASS_REGULAR_EXPRESSION "^${output}\n$")
endfunction()

add_filter_example(username_filter "@batman may be taken\n@wonderwoman is free")
add_filter_example(url_blocklist
    "allow https://news.example/today\nblock https://prize.example/claim\nallow https://shop.example/")
add_filter_example(cache_admission
    "pass  /\npass  /about\ncache /\npass  /archive/1997\ncache /about")
