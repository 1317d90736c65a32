#include "image/function_name.h"

#include <ctype.h>

#define OPERATOR "operator"
#define UNNAMED_SCOPE "(anonymous namespace)"

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool is_in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* The arguments of a template may follow at once, as in "operator==<int>". */
static const char *skip_operator_sign(const char *next)
{
    static const char *const signs[] = {"<<=", ">>=", "<=>", "->*", "()", "[]", "<<",
                                        ">>",  "&&",  "||",  "++",  "--", "->"};
    for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
        if (starts_with(next, signs[i]))
            return next + strlen(signs[i]);
    if (!*next || !strchr("+-*/%^&|~!=<>,", *next))
        return next;
    return next + 1 + (*next != ',' && next[1] == '=');
}

/* The end of new, delete or the type of a conversion. */
static const char *skip_operator_words(const char *next)
{
    for (size_t depth = 0; *next && (depth || !strchr("(,)>", *next)); next++)
        depth = *next == '<' ? depth + 1 : *next == '>' ? depth - 1 : depth;
    return next;
}

/* The end of the name of the operator at NEXT, or NULL if none is there. */
static const char *skip_operator(const char *next)
{
    if (!starts_with(next, OPERATOR) || is_in_word(next[strlen(OPERATOR)]))
        return NULL;
    next += strlen(OPERATOR);
    return *next == ' ' ? skip_operator_words(next) : skip_operator_sign(next);
}

static const char *skip_word(const char *next)
{
    const char *end = skip_operator(next);
    if (end)
        return end;
    for (end = next; is_in_word(*end);)
        end++;
    return end > next ? end : next + 1 + starts_with(next, "->");
}

/* The end of the word, operator, character or group in brackets at NEXT; NULL if the group is not closed. */
static const char *skip_part(const char *next)
{
    static const char openers[] = "(<[{", closers[] = ")>]}";
    const char *opener = strchr(openers, *next);
    if (!opener)
        return skip_word(next);
    /* In parentheses, an angle bracket may be a comparison. */
    for (size_t depth = 0, parentheses = 0; *next; next = skip_word(next)) {
        if (*next == *opener && !parentheses)
            depth++;
        else if (*next == closers[opener - openers] && !parentheses && !--depth)
            return next + 1;
        else if (*next == '(' || (*next == ')' && parentheses))
            parentheses = *next == '(' ? parentheses + 1 : parentheses - 1;
    }
    return NULL;
}

static const char *next_part(const char *next)
{
    const char *end = skip_part(next);
    return end ? end : next + strlen(next);
}

/* What follows the parameters is in a function of its own, as in "f(int)::{lambda()#1}", if it has a scope.
 */
static bool are_last_parameters(const char *group)
{
    const char *rest = next_part(group);
    if (*group != '(' || starts_with(group, UNNAMED_SCOPE) || rest[-1] != ')')
        return false;
    rest += starts_with(rest, " const") ? strlen(" const") : 0;
    return !*rest || *rest == ' ' || *rest == '@';
}

/* Finds the name in NAME, between any result type and the parameters. END is NULL if it has no parameters. */
static const char *find_name(const char *name, const char **end)
{
    const char *start = name, *previous = name;
    for (*end = name; **end; previous = *end, *end = next_part(*end)) {
        if (*end > start && are_last_parameters(*end))
            return start;
        /* A space is also before the arguments of "operator< <int>", and in "f() const::{lambda()#1}". */
        if (**end == ' ' && !skip_operator(previous) && !starts_with(*end, " const::"))
            start = *end + 1;
    }
    *end = NULL;
    return name;
}

/* Adds the text up to END without the arguments of templates and of enclosing functions, or tags. */
static void add_bare(const char *next, const char *end, enum name_form form, struct text *out)
{
    for (const char *start = next, *after; next < end; next = after) {
        after = MIN(next_part(next), end);
        if (starts_with(next, " const::"))
            after = next + strlen(" const");
        else if (form == NAME_IN_SOURCE && starts_with(next, UNNAMED_SCOPE "::"))
            after = next + strlen(UNNAMED_SCOPE "::");
        else if (starts_with(next, "::<") || starts_with(next, " <"))
            after = next_part(strchr(next, '<'));
        else if (next == start ||
                 !(*next == '<' || starts_with(next, "[abi:") ||
                   (*next == '(' && !starts_with(next, UNNAMED_SCOPE) && strchr(": ", *after))))
            text_add(out, next, (size_t)(after - next));
    }
}

/* Of Rust's "<Type as Trait>::method", adds the type. Returns what is left of NAME. */
static const char *add_rust_type(const char *name, struct text *out)
{
    const char *rest = *name == '<' ? next_part(name) : name, *end = name + 1;
    if (rest == name || !starts_with(rest, "::"))
        return name;
    while (end < rest - 1 && !starts_with(end, " as "))
        end = next_part(end);
    add_bare(name + 1, MIN(end, rest - 1), NAME_BARE, out);
    return rest;
}

void function_name_write(const char *name, enum name_form form, struct text *out)
{
    const char *parameters, *start = find_name(name, &parameters);
    const char *end = parameters && form != NAME_SIGNATURE ? parameters : start + strlen(start);
    if (form >= NAME_BARE)
        add_bare(add_rust_type(start, out), end, form, out);
    else
        text_add(out, start, (size_t)(end - start));
    /* A stub is another function than the one that it leads to. */
    const char *stub = strstr(end, "@plt");
    text_add_string(out, stub ? stub : "");
}

const char *function_name_unqualify(const char *name)
{
    while (*name && !starts_with(name, "::"))
        name = next_part(name);
    return *name ? name + 2 : NULL;
}

size_t function_name_length(const char *list)
{
    const char *next = list;
    while (*next && *next != ',') {
        const char *end = skip_part(next);
        next = end ? end : next + 1;
    }
    return (size_t)(next - list);
}

/* In brackets a star is a pointer, unless it stands for a whole argument. */
static bool is_pointer(const char *star)
{
    return *star == '*' && !(strchr("(<, ", star[-1]) && strchr(")>,", star[1]));
}

bool function_name_write_glob(const char *pattern, struct text *out)
{
    bool has_wildcard = false;
    for (const char *next = pattern; *next;) {
        const char *start = next, *end = skip_part(next);
        bool is_operator = skip_operator(next), is_group = end && (*next == '(' || *next == '<');
        for (end = end ? end : next + 1; next < end; next++) {
            bool is_special = strchr("*?[\\", *next);
            bool is_literal = is_operator || (is_group && next > start && (is_pointer(next) || *next == '['));
            if (is_special && is_literal)
                text_add_char(out, '\\');
            has_wildcard |= is_special && !is_literal;
            text_add_char(out, *next);
        }
    }
    return has_wildcard;
}

void function_name_add_brief(struct text *out, const char *name, size_t longest)
{
    CLEANUP(text_free) struct text bare = {0};
    if (strlen(name) > longest)
        function_name_write(name, NAME_BARE, &bare);
    text_add_name(out, bare.size ? text_string(&bare) : name, 0);
}
