# One program for all the fuzz targets: libFuzzer's where the library counts its coverage, and else one that
# tries fixed inputs.
file(GLOB FUZZ_SOURCES CONFIGURE_DEPENDS tests/fuzz/*.c)
add_executable(fuzzer EXCLUDE_FROM_ALL src/server/server.c)
if(HW_SANITIZE MATCHES fuzzer)
  list(FILTER FUZZ_SOURCES EXCLUDE REGEX "/fixed\\.c$")
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  set_source_files_properties(src/base/arena.c PROPERTIES COMPILE_DEFINITIONS HW_EXACT_ARENAS)
else()
  list(FILTER FUZZ_SOURCES EXCLUDE REGEX "/guided\\.c$")
endif()
target_sources(fuzzer PRIVATE ${FUZZ_SOURCES})
pkg_check_modules(LIBEVENT REQUIRED IMPORTED_TARGET libevent)
target_link_libraries(fuzzer PRIVATE library PkgConfig::LIBEVENT)
target_link_options(fuzzer PRIVATE
  LINKER:--wrap=open,--wrap=realloc,--wrap=mmap,--wrap=munmap,--wrap=send,--wrap=recv,--wrap=hw_extents_checksum)
