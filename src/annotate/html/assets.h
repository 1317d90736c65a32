/* The page's own files, as strings in the program. */
#pragma once

extern const char html_page_body[], html_page_style[];
extern const char html_theme_script[]; /* for the head */
extern const char html_page_script[];  /* all the other scripts, for after the data */
