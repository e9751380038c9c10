# Installation rules for `make install` and `make package`.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# Before 1.0, a minor release may change the ABI.
if(PROJECT_VERSION_MAJOR EQUAL 0)
    set(abi_version 0.${PROJECT_VERSION_MINOR})
else()
    set(abi_version ${PROJECT_VERSION_MAJOR})
endif()

# Builds libNAME.so from an object library, and installs it with libNAME.a and NAME.pc.
function(install_library name object_library export_name)
    add_library(${name}-shared SHARED $<TARGET_OBJECTS:${object_library}>)
    target_include_directories(${name}-shared INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    set_target_properties(${name}-shared PROPERTIES OUTPUT_NAME ${name} EXPORT_NAME ${export_name}
        LINKER_LANGUAGE C VERSION ${PROJECT_VERSION} SOVERSION ${abi_version} INSTALL_RPATH $ORIGIN)
    install(TARGETS ${name}-shared EXPORT dibs)
    install(TARGETS ${name}-static)

    configure_file(${name}.pc.in ${name}.pc @ONLY)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

file(RELATIVE_PATH prefix_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
install_library(dibs-filter dibs-filter filter)
target_link_libraries(dibs-filter-shared PRIVATE m)
install(FILES ../include/dibs/filter.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/dibs)

set(cmake_directory ${CMAKE_INSTALL_LIBDIR}/cmake/dibs)
write_basic_package_version_file(dibs-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT dibs NAMESPACE dibs:: FILE dibs-config.cmake DESTINATION ${cmake_directory})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/dibs-config-version.cmake DESTINATION ${cmake_directory})

install(FILES ../README.md ../CHANGELOG.md ../LICENSE TYPE DOC)
install(DIRECTORY ../docs ../examples TYPE DOC PATTERN node_modules EXCLUDE)

if(NOT DIBS_REGISTRY)
    return()
endif()

# A program that contains llhttp is distributed with its licence.
if(TARGET llhttp)
    install(FILES /usr/share/doc/node-llhttp/copyright TYPE DOC RENAME LICENSE.llhttp OPTIONAL)
endif()

list(JOIN REGISTRY_DEPENDENCIES_LIBRARIES " -l" registry_libraries)
add_public_archive(dibs dibs-registry)
install_library(dibs dibs-registry registry)
target_link_libraries(dibs-shared PUBLIC dibs-filter-shared
    PRIVATE PkgConfig::REGISTRY_DEPENDENCIES Threads::Threads m)
install(DIRECTORY ../include/dibs TYPE INCLUDE)
install(TARGETS dibs)

add_executable(describe-commands describe_commands.c)
target_link_libraries(describe-commands PRIVATE dibs-program)
target_compile_definitions(describe-commands PRIVATE DOC_DIRECTORY="${CMAKE_INSTALL_FULL_DOCDIR}")
add_custom_command(OUTPUT dibs.1 dibs.bash
    COMMAND describe-commands man > dibs.1
    COMMAND describe-commands bash > dibs.bash
    DEPENDS describe-commands)
add_custom_target(command-descriptions ALL DEPENDS dibs.1 dibs.bash)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/dibs.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/dibs.bash RENAME dibs
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

configure_file(dibs.service.in dibs.service @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/dibs.service DESTINATION lib/systemd/system)
install(FILES dibs.sysusers RENAME dibs.conf DESTINATION lib/sysusers.d)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The dibs maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "username registry and Bloom filter")
set(CPACK_PACKAGE_DESCRIPTION "Says whether a username is free, and never gives one name to two owners.
Includes the dibs program, its two C libraries and their headers.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
include(CPack)
