# The web page is built into the library, and served by the command line.
find_file(D3_HIERARCHY d3-hierarchy.min.js REQUIRED
  PATHS /usr/share/nodejs /usr/share/javascript /usr/lib/node_modules /usr/local/lib/node_modules
  PATH_SUFFIXES d3-hierarchy/dist d3-hierarchy)
set(PAGE ${PROJECT_BINARY_DIR}/page)
file(MAKE_DIRECTORY ${PAGE})
file(GLOB VIEWS CONFIGURE_DEPENDS web/views/*.js)
set(SCRIPTS ${PROJECT_SOURCE_DIR}/web/page.js ${PROJECT_SOURCE_DIR}/web/widgets.js ${VIEWS}
  ${PROJECT_SOURCE_DIR}/web/main.js)
add_custom_command(OUTPUT ${PAGE}/script.js ${PAGE}/style.css
  COMMAND ${CMAKE_COMMAND} -E cat ${D3_HIERARCHY} ${SCRIPTS} > ${PAGE}/script.js
  COMMAND ${CMAKE_COMMAND} -E copy ${PROJECT_SOURCE_DIR}/web/style.css ${PAGE}/style.css
  DEPENDS ${D3_HIERARCHY} ${SCRIPTS} web/style.css)
set_source_files_properties(src/report/page/page.c PROPERTIES
  COMPILE_DEFINITIONS HW_PAGE_FOLDER="${PAGE}" OBJECT_DEPENDS "${PAGE}/script.js;${PAGE}/style.css")

pkg_check_modules(LIBEVENT REQUIRED IMPORTED_TARGET libevent)
target_sources(cli PRIVATE src/server/server.c)
target_link_libraries(cli PUBLIC PkgConfig::LIBEVENT)
