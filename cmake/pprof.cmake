pkg_check_modules(PROTOBUF REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated}/fresh)
# Generated while configuring, so that the linters need no build.
execute_process(
  COMMAND ${PROTOC_C} --proto_path=${PROJECT_SOURCE_DIR}/src/report --c_out=${generated}/fresh pprof.proto
  RESULT_VARIABLE failed)
if(failed)
  message(FATAL_ERROR "protoc-c failed")
endif()
# Copied only if changed, so that configuring again rebuilds nothing.
foreach(file pprof.pb-c.c pprof.pb-c.h)
  configure_file(${generated}/fresh/${file} ${generated}/${file} COPYONLY)
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/report/pprof.proto)
target_sources(library PRIVATE ${generated}/pprof.pb-c.c)
target_include_directories(library SYSTEM PRIVATE ${generated})
target_link_libraries(library PUBLIC PkgConfig::PROTOBUF)
