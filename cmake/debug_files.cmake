# The checksum of a debug link, and loading libdebuginfod on demand.
find_package(ZLIB REQUIRED)
target_link_libraries(library PUBLIC ZLIB::ZLIB ${CMAKE_DL_LIBS})
