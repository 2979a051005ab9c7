/* Files that go with an image: its modules', and the user's symbols. */
#ifndef HW_IMAGE_FILES_H
#define HW_IMAGE_FILES_H

#include "image/image.h"

/* Gives each module its file, if one can be found that is the very build that ran. Otherwise it notes why
 * not. A wrong executable in the options is an error. */
hw_error *hw_find_files(hw_image *image, const hw_options *options);

/* Whether `path` is an ELF file that can be run. */
bool hw_is_program(const char *path);

/* In hexadecimal, from the module's headers in the image; NULL if it has none. */
const char *hw_build_id(const hw_image *image, const hw_module *module, hw_arena *arena);
const char *hw_file_build_id(struct Elf *elf, hw_arena *arena);

/* Takes off the kernel's mark on the path of a file that has been removed. */
const char *hw_without_deleted(const char *path, hw_arena *arena);

hw_error *hw_read_symbol_map(hw_image *image, const char *path);

#endif
