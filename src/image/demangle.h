/* Turns the names that compilers give to symbols back into those of the source. Thread-safe. */
#pragma once

/* The C++, Rust, OCaml or Java name that MANGLED stands for, for the caller to free; NULL if it is none. */
char *demangle(const char *mangled);
