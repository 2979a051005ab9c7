# The executable with its manual and completions, and the static one for `make package`.
function(embed_notices target file)
  add_library(${target}-notices OBJECT EXCLUDE_FROM_ALL packaging/notices.c ${file})
  target_compile_definitions(${target}-notices PRIVATE HW_NOTICES="${file}")
  target_link_libraries(${target} PRIVATE ${target}-notices)
endfunction()

embed_notices(heapwright ${PROJECT_SOURCE_DIR}/LICENSE)
install(TARGETS heapwright DESTINATION bin)
install(DIRECTORY docs/ DESTINATION share/doc/heapwright)
install(FILES LICENSE DESTINATION share/doc/heapwright)
# After `sudo make install` this file is root's. Its folder's owner may replace it, but not write to it.
install(CODE "if(NOT CMAKE_INSTALL_COMPONENT)
  file(REMOVE \"${PROJECT_BINARY_DIR}/install_manifest.txt\")
endif()")

function(install_generated kind folder name)
  add_custom_command(OUTPUT generated/${kind} COMMAND heapwright --generate ${kind} > generated/${kind}
    DEPENDS heapwright)
  add_custom_target(generate-${kind} ALL DEPENDS generated/${kind})
  install(FILES ${PROJECT_BINARY_DIR}/generated/${kind} DESTINATION share/${folder} RENAME ${name})
endfunction()

if(NOT CMAKE_CROSSCOMPILING)
  install_generated(man man/man1 heapwright.1)
  install_generated(bash bash-completion/completions heapwright)
  install_generated(zsh zsh/site-functions _heapwright)
endif()

# What the libraries need in turn is listed here, since pkg-config also names what only unused parts need.
set(archives ${DEPENDENCIES} event bz2 lzma lz4 c gcc gcc_eh)
list(TRANSFORM archives REPLACE "^yajl$" yajl_s)
list(TRANSFORM archives PREPEND -l)
set(NOTICES ${PROJECT_BINARY_DIR}/generated/notices)
add_custom_command(OUTPUT ${NOTICES}
  COMMAND ${PROJECT_SOURCE_DIR}/scripts/notices ${D3_HIERARCHY} ${archives} > ${NOTICES}.partial
  COMMAND ${CMAKE_COMMAND} -E rename ${NOTICES}.partial ${NOTICES}
  DEPENDS scripts/notices LICENSE)
add_executable(heapwright-static EXCLUDE_FROM_ALL packaging/static.c $<TARGET_OBJECTS:cli>)
add_dependencies(heapwright-static cli)
set_target_properties(heapwright-static PROPERTIES LINK_DEPENDS ${PROJECT_BINARY_DIR}/libinternal.a)
target_link_libraries(heapwright-static PRIVATE
  -Wl,--start-group $<TARGET_FILE:library> ${archives} -Wl,--end-group)
target_link_options(heapwright-static PRIVATE -static -pthread LINKER:--wrap=dlopen,-Map=heapwright-static.map)
embed_notices(heapwright-static ${NOTICES})
