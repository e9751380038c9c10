# Builds every module of src/ except the filter, which is a standalone library.
#
# dibs-filter, dibs-registry and dibs-program are object libraries, through which the program, the
# unit tests and the fuzzers reach internal symbols. Applications link the libraries in packaging/.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(REGISTRY_DEPENDENCIES REQUIRED IMPORTED_TARGET
    sqlite3>=3.34 libpq hiredis icu-uc icu-i18n>=62)
pkg_check_modules(PROGRAM_DEPENDENCIES REQUIRED IMPORTED_TARGET
    libevent_core>=2.1.12 jansson>=2.14 libsodium zlib)

# Hardening: these modules parse network input.
add_compile_options(-fstack-protector-strong)
add_link_options(LINKER:-z,relro,-z,now)

# Debian 12 packages llhttp only as source code, in node-llhttp.
pkg_check_modules(LLHTTP QUIET IMPORTED_TARGET libllhttp>=9)
if(LLHTTP_FOUND)
    set(LLHTTP_TARGET PkgConfig::LLHTTP)
else()
    set(LLHTTP_TARGET llhttp)
    find_path(LLHTTP_SOURCE_DIR llhttp.c PATHS /usr/share/llhttp REQUIRED NO_CMAKE_FIND_ROOT_PATH)
    find_path(LLHTTP_INCLUDE_DIR llhttp.h PATHS /usr/share/include/llhttp REQUIRED
        NO_CMAKE_FIND_ROOT_PATH)
    add_library(llhttp STATIC
        ${LLHTTP_SOURCE_DIR}/api.c ${LLHTTP_SOURCE_DIR}/http.c ${LLHTTP_SOURCE_DIR}/llhttp.c)
    include_directories(SYSTEM ${LLHTTP_INCLUDE_DIR})
    # Without strict mode, version 8 accepts a bare CR, and a chunk with no CRLF after it.
    target_compile_definitions(llhttp PUBLIC LLHTTP_STRICT_MODE=1)
    target_compile_options(llhttp PRIVATE -w)
endif()

function(glob_module_sources output_variable)
    list(TRANSFORM ARGN REPLACE ".+" "src/\\0/*.c" OUTPUT_VARIABLE patterns)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
    set(${output_variable} ${sources} PARENT_SCOPE)
endfunction()

glob_module_sources(registry_sources base names store redis index registry)
add_library(dibs-registry OBJECT ${registry_sources})
target_include_directories(dibs-registry PUBLIC include src)
target_link_libraries(dibs-registry
    PUBLIC dibs-filter PkgConfig::REGISTRY_DEPENDENCIES Threads::Threads
    INTERFACE $<TARGET_OBJECTS:dibs-filter>)

# The program without main(), so that tests can link it.
glob_module_sources(program_sources formats http server signup cli)
list(FILTER program_sources EXCLUDE REGEX "/cli/main\\.c$")
add_library(dibs-program OBJECT ${program_sources})
target_compile_definitions(dibs-program PUBLIC DIBS_VERSION="${PROJECT_VERSION}")
target_link_libraries(dibs-program
    PUBLIC dibs-registry PkgConfig::PROGRAM_DEPENDENCIES ${LLHTTP_TARGET}
    INTERFACE $<TARGET_OBJECTS:dibs-registry>)

include(${CMAKE_CURRENT_LIST_DIR}/embed.cmake)
file(GLOB web_files CONFIGURE_DEPENDS web/*.html web/*.css web/*.js web/*.svg)
embed_files(dibs-program ${web_files})
embed_files(dibs-program ${PROJECT_SOURCE_DIR}/src/server/openapi.json)

add_executable(dibs src/cli/main.c)
target_link_libraries(dibs PRIVATE dibs-program)
