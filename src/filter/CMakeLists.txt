# The filter library. It builds standalone, and needs only libc and libm at run time.
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(dibs-filter OBJECT ${sources} kernels/dispatch.c kernels/portable.c)
target_include_directories(dibs-filter PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE ..)
target_include_directories(dibs-filter SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(dibs-filter PUBLIC m)

add_public_archive(dibs-filter dibs-filter)
target_link_libraries(dibs-filter-static INTERFACE m)

# C has no atomic vectors, so ThreadSanitizer covers only the portable kernel (see kernel.h).
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    set(common -mbmi -mbmi2 -fno-sanitize=thread)
    target_sources(dibs-filter PRIVATE kernels/avx2.c kernels/avx512.c)
    set_property(SOURCE kernels/avx2.c PROPERTY COMPILE_OPTIONS ${common} -mavx2)
    set_property(SOURCE kernels/avx512.c PROPERTY COMPILE_OPTIONS ${common}
        -mavx512f -mavx512dq -mavx512bw -mavx512vl)
endif()
