# The checksum of a debug link, and loading libdebuginfod on demand.
find_package(ZLIB REQUIRED)
target_link_libraries(library PUBLIC ZLIB::ZLIB ${CMAKE_DL_LIBS})

# For bench/names.py.
add_executable(name_tables EXCLUDE_FROM_ALL bench/name_tables.c)
target_link_libraries(name_tables PRIVATE library)
