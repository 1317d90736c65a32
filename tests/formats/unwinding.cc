// Leaves nested calls without returning from them, again and again.
#include <csetjmp>

static std::jmp_buf target;

extern "C" void after_catch()
{
}

extern "C" void after_longjmp()
{
}

static void descend(int depth, bool throwing)
{
    if (depth)
        descend(depth - 1, throwing);
    else if (throwing)
        throw 1;
    else
        std::longjmp(target, 1);
}

int main()
{
    for (volatile int i = 0; i < 2; i = i + 1) {
        try {
            descend(2, true);
        } catch (int) {
            after_catch();
        }
        if (!setjmp(target))
            descend(2, false);
        after_longjmp();
    }
}
