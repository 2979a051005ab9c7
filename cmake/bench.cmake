# For bench/ways.py.
add_executable(library_client EXCLUDE_FROM_ALL bench/library_client.c)
target_link_libraries(library_client PRIVATE library)
