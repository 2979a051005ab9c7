# The shared and the static library, which export the functions in include/ and nothing else.
# They are built in the layout that they are installed in, so lib/pkgconfig serves in both places.
file(GLOB PUBLIC_HEADERS CONFIGURE_DEPENDS include/heapwright/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PUBLIC_HEADERS})
set(exports "")
foreach(header ${PUBLIC_HEADERS})
  file(READ ${header} text)
  string(REGEX REPLACE "\ntypedef [^\n]*" "" text "${text}")
  string(REGEX MATCHALL "hw_[a-z0-9_]+\\(" names "${text}")
  list(APPEND exports ${names})
endforeach()
list(TRANSFORM exports REPLACE "\\(" "")
list(JOIN exports "\n" lines)
set(EXPORTS ${PROJECT_BINARY_DIR}/lists/exports)
file(CONFIGURE OUTPUT ${EXPORTS}.txt CONTENT "${lines}\n")
file(CONFIGURE OUTPUT ${EXPORTS}.map CONTENT "{ global: ${exports}; local: *; };\n")

# An archive can hide names only if it is one object.
set(WHOLE ${PROJECT_BINARY_DIR}/heapwright.o)
add_custom_command(OUTPUT ${WHOLE}
  COMMAND ${CMAKE_LINKER} -r -o ${WHOLE} --whole-archive $<TARGET_FILE:library>
  COMMAND ${CMAKE_OBJCOPY} --keep-global-symbols=${EXPORTS}.txt ${WHOLE}
  DEPENDS library ${EXPORTS}.txt VERBATIM)
add_library(static STATIC ${WHOLE})
add_library(shared SHARED ${WHOLE})
add_dependencies(shared static) # or both would make the object at once
get_target_property(needed library LINK_LIBRARIES)
target_link_libraries(shared PRIVATE ${needed})
target_link_options(shared PRIVATE LINKER:--version-script=${EXPORTS}.map)
set_target_properties(static shared PROPERTIES OUTPUT_NAME heapwright LINKER_LANGUAGE C
  ARCHIVE_OUTPUT_DIRECTORY lib LIBRARY_OUTPUT_DIRECTORY lib)
# Before 1.0, a minor release may change the interface.
set_target_properties(shared PROPERTIES VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
add_custom_target(libraries DEPENDS static shared)

set(DEPENDENCIES ${LIBRARIES_LIBRARIES} ${CAPSTONE_LIBRARIES} ${PROTOBUF_LIBRARIES} ${SQLITE_LIBRARIES} z m)
list(REMOVE_DUPLICATES DEPENDENCIES)
list(JOIN DEPENDENCIES " -l" PRIVATE_LIBRARIES)
configure_file(packaging/heapwright.pc.in lib/pkgconfig/heapwright.pc @ONLY)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include SYMBOLIC)

install(TARGETS static shared DESTINATION lib)
install(FILES ${PROJECT_BINARY_DIR}/lib/pkgconfig/heapwright.pc DESTINATION lib/pkgconfig)
install(DIRECTORY include/ DESTINATION include)
