# Adds the target NAME-static, which builds libNAME.a from an object library.
#
# An archive ignores symbol visibility, so internal names would collide with the application's. The
# objects are therefore linked into one relocatable object, whose hidden symbols are made local.
function(add_public_archive name object_library)
    # objcopy cannot edit the symbols of an LTO object.
    target_compile_options(${object_library} PRIVATE -fno-lto)
    add_custom_command(OUTPUT ${name}.o
        COMMAND ${CMAKE_LINKER} -r -o ${name}.o $<TARGET_OBJECTS:${object_library}>
        COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${name}.o
        DEPENDS ${object_library} $<TARGET_OBJECTS:${object_library}> COMMAND_EXPAND_LISTS)
    add_library(${name}-static STATIC ${name}.o)
    set_target_properties(${name}-static PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE C)
    target_include_directories(${name}-static INTERFACE ${PROJECT_SOURCE_DIR}/include)
endfunction()
