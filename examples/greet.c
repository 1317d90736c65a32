/* A long name overwrites the stack, so that no debugger can tell where the program was. */
#include <stdio.h>

static void copy(char *to, const char *from)
{
    while (*from)
        *to++ = *from++;
    *to = 0;
}

static void greet(const char *name)
{
    char own[16];
    copy(own, name);
    printf("Hello, %.8s.\n", own);
}

int main(int argc, char **argv)
{
    greet(argc > 1 ? argv[1] : "you");
}
