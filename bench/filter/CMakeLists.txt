# A project of its own, so that only the benchmark needs C++, Boost and libbloom. See ./run.
cmake_minimum_required(VERSION 3.22)
project(filter-bench LANGUAGES C CXX)
set(CMAKE_CXX_STANDARD 20)

add_subdirectory(../.. dibs)
find_library(BLOOM_LIBRARY bloom REQUIRED)

# The peers are compiled for the host CPU; dibs is compiled with its release flags.
# GCC 12 wrongly finds uninitialized values in its own AVX-512 header.
function(add_benchmark name architecture)
    add_executable(${name} main.cpp keys.cpp measure.cpp dibs.cpp peers.cpp)
    target_compile_options(${name} PRIVATE -Wall -Wextra -Wno-uninitialized -Wno-maybe-uninitialized
        -march=${architecture})
    target_include_directories(${name} SYSTEM PRIVATE ${BOOST_HEADERS})
    target_link_libraries(${name} PRIVATE dibs-filter ${BLOOM_LIBRARY})
endfunction()

add_benchmark(filter-bench native)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    add_benchmark(filter-bench-avx2 x86-64-v3)
endif()
