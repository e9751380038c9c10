# Each NAME_fuzz.c is a libFuzzer target. Its initial corpus is seeds/NAME plus the inputs of earlier runs.
set(DIBS_FUZZ_SECONDS 300 CACHE STRING "Run time of each fuzzer, in seconds")

file(GLOB targets CONFIGURE_DEPENDS *_fuzz.c)
foreach(source ${targets})
    get_filename_component(name ${source} NAME_WE)
    string(REPLACE _fuzz "" stem ${name})
    set(seeds ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${stem})
    if(stem STREQUAL filter_file)
        set(seeds ${PROJECT_SOURCE_DIR}/tests/unit/filter/golden)
    endif()
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/corpus/${stem})

    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE dibs-program)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    add_test(NAME ${name} COMMAND ${name} corpus/${stem} ${seeds} -artifact_prefix=${stem}-
        -max_total_time=${DIBS_FUZZ_SECONDS} -max_len=4096 -timeout=60 -close_fd_mask=2)
    set_tests_properties(${name} PROPERTIES TIMEOUT 0)
endforeach()
