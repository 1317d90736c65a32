/* The parts of a demangled C++ or Rust name, and the shorter ways in which people write it. */
#pragma once

#include "base/text.h"

/* The forms of "void app::Box<int>::put<char>(char) const". Any other name is the same in all. */
enum name_form {
    NAME_SIGNATURE, /* app::Box<int>::put<char>(char) const */
    NAME_INSTANCE,  /* app::Box<int>::put<char> */
    NAME_BARE,      /* app::Box::put; and of Rust's "<app::Box<T> as Trait>::put" too */
    NAME_IN_SOURCE, /* the same without unnamed namespaces, which the source does not write */
    NAME_FORM_COUNT,
};

void function_name_write(const char *name, enum name_form form, struct text *out);

/* NAME without its outermost namespace or class, or NULL if it has none. */
const char *function_name_unqualify(const char *name);

/* The length of the first name in a LIST with commas, which may have some of its own in brackets. */
size_t function_name_length(const char *list);

/*
 * Writes PATTERN for fnmatch(), with the stars and brackets that belong to a name, as in "f(char*)" or
 * "operator[]", escaped. Returns whether any wildcard is left.
 */
bool function_name_write_glob(const char *pattern, struct text *out);

/* Adds NAME, escaped; in its bare form if it has more than LONGEST bytes. */
void function_name_add_brief(struct text *out, const char *name, size_t longest);
