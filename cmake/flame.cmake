# The assembler takes the page in whole.
set(page ${PROJECT_SOURCE_DIR}/src/report/flame.html)
set_source_files_properties(src/report/flame.c PROPERTIES COMPILE_DEFINITIONS "HW_FLAME_PAGE=\"${page}\""
  OBJECT_DEPENDS ${page})
