/* The assembler takes in the file that the build names. */
__asm__(".section .rodata\n"
        ".globl cli_notices\n"
        "cli_notices:\n"
        ".incbin \"" HW_NOTICES "\"\n"
        ".byte 0\n"
        ".previous");
