# Embeds files in a target: web/site.css becomes `const dibs_text embedded_site_css`.
function(embed_files target)
    foreach(path ${ARGN})
        get_filename_component(name ${path} NAME)
        string(MAKE_C_IDENTIFIER embedded_${name} symbol)
        file(READ ${path} hex HEX)
        string(REGEX REPLACE ".." "0x\\0," bytes "${hex}")
        set(source ${PROJECT_BINARY_DIR}/embedded/${symbol}.c)
        file(CONFIGURE OUTPUT ${source} @ONLY CONTENT "#include <dibs/types.h>
static const unsigned char bytes[] = {@bytes@};
const dibs_text @symbol@ = {(const char *)bytes, sizeof bytes};
")
        target_sources(${target} PRIVATE ${source})
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    endforeach()
endfunction()
