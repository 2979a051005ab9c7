# Mercury's labels are found by decoding the code that would register them.
pkg_check_modules(CAPSTONE REQUIRED IMPORTED_TARGET capstone)
target_link_libraries(library PUBLIC PkgConfig::CAPSTONE)
