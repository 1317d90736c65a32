/* The files page.html, page.css and page.js, as strings in the program. */
#pragma once

extern const char html_page_body[], html_page_style[], html_page_script[];
