#include "annotate/html/assets.h"

/* Joins FILES, which the assembler looks for along the include path. */
#define EMBED(name, files)                                                                                   \
    __asm__(".pushsection .rodata\n"                                                                         \
            ".globl " #name "\n" #name ":\n"                                                                 \
            ".irp file," files "\n"                                                                          \
            ".incbin \"annotate/html/\\file\"\n"                                                             \
            ".endr\n"                                                                                        \
            ".byte 0\n"                                                                                      \
            ".popsection")

EMBED(html_page_body, "page.html");
EMBED(html_page_style, "page.css");
EMBED(html_theme_script, "theme.js");
EMBED(html_page_script, "common.js,address.js,rows.js,function.js,list.js,source.js,code.js,"
                        "graph.js,flame.js,callers.js,page.js");
