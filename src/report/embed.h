/* Builds a text file into the library, as a string of that name. */
#ifndef HW_REPORT_EMBED_H
#define HW_REPORT_EMBED_H

#define HW_EMBED(name, path)                                                                                 \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection");                  \
    extern const char name[] __attribute__((visibility("hidden"))) /* NOLINT(bugprone-macro-parentheses) */

#endif
