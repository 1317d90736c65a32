#include "image/demangle.h"

#include "base/text.h"

#include <ctype.h>
#include <setjmp.h>
#include <stdlib.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

enum {
    /* A short name can refer back to itself often enough to stand for terabytes. */
    DEMANGLED_LIMIT = 1 << 20,
};

struct sink {
    struct text text;
    jmp_buf too_long;
};

static void collect(const char *piece, size_t size, void *context)
{
    struct sink *sink = context;
    if (sink->text.size > DEMANGLED_LIMIT)
        longjmp(sink->too_long, 1);
    text_add(&sink->text, piece, size);
}

typedef int library_demangler(const char *mangled, int options, demangle_callbackref callback, void *context);

/* These entry points of libiberty keep their state on the stack, so it is safe to jump out of them. */
static bool run_demangler(library_demangler *demangler, const char *mangled, struct sink *sink)
{
    if (setjmp(sink->too_long))
        return false;
    return demangler(mangled, DMGL_PARAMS, collect, sink);
}

static char *demangle_with(library_demangler *demangler, const char *mangled)
{
    struct sink sink = {0};
    if (run_demangler(demangler, mangled, &sink))
        return text_take(&sink.text);
    text_free(&sink.text);
    return NULL;
}

/* "camlList__map_123" is List.map_123, and "$2b" stands for the character 0x2b. */
static char *demangle_ocaml(const char *next)
{
    struct text name = {0};
    while (*next) {
        if (next[0] == '_' && next[1] == '_') {
            text_add_char(&name, '.');
            next += 2;
        } else if (next[0] == '$' && isxdigit((unsigned char)next[1]) && isxdigit((unsigned char)next[2])) {
            text_add_char(&name, (char)strtol((char[]){next[1], next[2], 0}, NULL, 16));
            next += 3;
        } else {
            text_add_char(&name, *next++);
        }
    }
    return text_take(&name);
}

/* Adds the type that a field descriptor (JVM specification, 4.3.2) names. Returns what follows, or NULL. */
static const char *add_java_type(struct text *name, const char *descriptor)
{
    static const char letters[] = "BCDFIJSZV";
    static const char *const primitives[] = {"byte", "char",  "double",  "float", "int",
                                             "long", "short", "boolean", "void"};
    size_t dimensions = strspn(descriptor, "[");
    const char *next = descriptor + dimensions;
    const char *letter = *next ? strchr(letters, *next) : NULL;
    if (letter) {
        text_add_string(name, primitives[letter - letters]);
    } else if (*next == 'L' && strchr(next, ';')) {
        while (*++next != ';')
            text_add_char(name, (char)(*next == '/' ? '.' : *next));
    } else {
        return NULL;
    }
    while (dimensions--)
        text_add_string(name, "[]");
    return next + 1;
}

/* "Ljava/lang/String;charAt(I)C", as perf's JVMTI agent writes it, is java.lang.String.charAt(int). */
static char *demangle_java(const char *mangled)
{
    CLEANUP(text_free) struct text name = {0};
    const char *method = add_java_type(&name, mangled);
    const char *parameters = method ? strchr(method, '(') : NULL;
    if (!parameters)
        return NULL;
    parameters++;
    text_add_char(&name, '.');
    text_add(&name, method, (size_t)(parameters - method));
    for (const char *next = parameters; *next != ')';) {
        if (next != parameters)
            text_add_string(&name, ", ");
        next = add_java_type(&name, next);
        if (!next)
            return NULL;
    }
    text_add_char(&name, ')');
    return text_take(&name);
}

char *demangle(const char *mangled)
{
    if (mangled[0] == '_' && mangled[1] == 'R')
        return demangle_with(rust_demangle_callback, mangled);
    if (mangled[0] == '_') {
        /* Rust's older scheme is C++'s with a hash as the last part. */
        char *name = strstr(mangled, "17h") ? demangle_with(rust_demangle_callback, mangled) : NULL;
        return name ? name : demangle_with(cplus_demangle_v3_callback, mangled);
    }
    if (strncmp(mangled, "caml", 4) == 0 && isupper((unsigned char)mangled[4]))
        return demangle_ocaml(mangled + 4);
    return mangled[0] == 'L' ? demangle_java(mangled) : NULL;
}
