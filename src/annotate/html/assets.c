#include "annotate/html/assets.h"

/* The assembler looks for the files along the include path. */
#define EMBED(name, file)                                                                                    \
    __asm__(".pushsection .rodata\n"                                                                         \
            ".globl " #name "\n" #name ":\n"                                                                 \
            ".incbin \"annotate/html/" file "\"\n"                                                           \
            ".byte 0\n"                                                                                      \
            ".popsection")

EMBED(html_page_body, "page.html");
EMBED(html_page_style, "page.css");
EMBED(html_page_script, "page.js");
