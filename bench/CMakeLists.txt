# Helper programs for run.mjs. The benchmark in filter/ is a separate CMake project.
pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET glib-2.0)

add_executable(bench-names names.c)
target_link_libraries(bench-names PRIVATE dibs-program)

add_executable(bench-lookups lookups/main.c lookups/dibs.c lookups/hash_map.c lookups/sqlite.c)
target_link_libraries(bench-lookups PRIVATE dibs-registry PkgConfig::GLIB)
