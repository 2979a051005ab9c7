cmake_minimum_required(VERSION 3.18)
project(heapwright VERSION 0.2.0 LANGUAGES C)

set(HW_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
option(HW_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE HW_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  # An object's number is a population count. Workers ask ahead for the marks that they will write.
  add_compile_options(-mpopcnt -mprfchw)
endif()
if(HW_WERROR)
  add_compile_options(-Werror)
endif()
if(HW_SANITIZE)
  add_compile_options(-fsanitize=${HW_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${HW_SANITIZE})
endif()
if(HW_SANITIZE MATCHES fuzzer)
  # Clang objects to NULL + 0, the end of an empty array. Tracing comparisons would slow every scan severalfold.
  add_compile_options(-fno-sanitize=pointer-overflow -fno-sanitize-coverage=trace-cmp,indirect-calls)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET libelf libdw yajl libarchive libzstd libxxhash)

file(GLOB_RECURSE LIBRARY_SOURCES CONFIGURE_DEPENDS
  src/base/*.c src/image/*.c src/runtime/*.c src/graph/*.c src/analysis/*.c src/report/*.c)
add_library(library STATIC ${LIBRARY_SOURCES})
# The same objects serve the executable and the shared library. Nothing may be interposed, so calls stay direct.
set_target_properties(library PROPERTIES OUTPUT_NAME internal POSITION_INDEPENDENT_CODE ON)
target_compile_options(library PRIVATE -fno-semantic-interposition)
target_include_directories(library PUBLIC include src)
target_link_libraries(library PUBLIC PkgConfig::LIBRARIES Threads::Threads m)

# Defines MACRO(X) as X(name) for each file that matches, so that adding the file is enough to list it.
function(list_by_file source macro pattern name_pattern)
  file(GLOB files CONFIGURE_DEPENDS ${pattern})
  list(FILTER files INCLUDE REGEX "${name_pattern}")
  list(TRANSFORM files REPLACE "${name_pattern}" "X(\\1)")
  list(JOIN files "" entries)
  file(CONFIGURE OUTPUT lists/${macro}.h CONTENT "#define ${macro}(X) ${entries}\n")
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "-include;${PROJECT_BINARY_DIR}/lists/${macro}.h"
    OBJECT_DEPENDS ${PROJECT_BINARY_DIR}/lists/${macro}.h)
endfunction()
list_by_file(src/runtime/runtime.c HW_RUNTIMES src/runtime/*/ops.c ".*/([a-z]+)/ops\\.c$")
list_by_file(src/cli/commands.c CLI_COMMANDS src/cli/commands/*.c ".*/([a-z_]+)\\.c$")

file(GLOB_RECURSE CLI_SOURCES CONFIGURE_DEPENDS src/cli/*.c)
add_library(cli OBJECT ${CLI_SOURCES})
target_link_libraries(cli PUBLIC library)
add_executable(heapwright)
target_link_libraries(heapwright PRIVATE cli)

# What single features need besides.
file(GLOB FEATURES CONFIGURE_DEPENDS cmake/*.cmake)
foreach(feature ${FEATURES})
  include(${feature})
endforeach()

include(packaging/libraries.cmake)
include(packaging/executables.cmake)

pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(CMOCKA_FOUND)
  file(GLOB UNIT_TESTS CONFIGURE_DEPENDS tests/unit/test_*.c)
  file(GLOB UNIT_SUPPORT CONFIGURE_DEPENDS tests/unit/support/*.c)
  foreach(source ${UNIT_TESTS})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source} ${UNIT_SUPPORT})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY unit)
    target_link_libraries(${name} PRIVATE library PkgConfig::CMOCKA)
  endforeach()
endif()
