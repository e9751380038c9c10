set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(PROJECT_IS_TOP_LEVEL)
    set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
    if(NOT CMAKE_BUILD_TYPE)
        set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
    endif()
endif()

# A parent project with no build type would otherwise get an unoptimized filter.
add_compile_options($<$<CONFIG:>:-O3>)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-fno-semantic-interposition)
add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wformat=2
    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>")
if(DIBS_WERROR)
    add_compile_options(-Werror)
endif()
if(DIBS_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()
if(DIBS_SANITIZE)
    add_compile_options(-fsanitize=${DIBS_SANITIZE} -fno-sanitize-recover=all -O1 -g1)
    add_link_options(-fsanitize=${DIBS_SANITIZE})
endif()
