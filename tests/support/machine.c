#include "support/test.h"

#include <glob.h>

void needs_llvm(void)
{
    glob_t found;
    int missing =
        glob("/usr/{lib,lib64,lib/*}/libLLVM{-,.so.}{1[4-9],[2-9][0-9]}*", GLOB_BRACE, NULL, &found);
    globfree(&found);
    if (missing) {
        print_message("needs LLVM's library\n");
        skip();
    }
}
