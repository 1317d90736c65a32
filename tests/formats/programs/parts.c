/* Runs some of retread's own code, as a real program to hold against gcov. */
#include "arch/insn.h"
#include "base/hashmap.h"
#include "base/json.h"
#include "base/spelling.h"
#include "image/function_name.h"

#include <stdlib.h>

int main(void)
{
    static const char *const names[] = {"void app::Box<int>::put<char>(char) const", "operator<<(int)",
                                        "<app::Box<T> as Trait>::put", "(anonymous namespace)::f(char*)"};
    struct text text = {0};
    struct hashmap targets = {0};
    struct near_names near = {"operator>>(int)"};
    for (unsigned i = 0, seed = 1; i < 250; i++) {
        uint8_t code[16];
        for (size_t k = 0; k < sizeof(code); k++) {
            seed = seed * 1103515245 + 12345;
            code[k] = (uint8_t)(seed >> 16);
        }
        struct insn insn;
        if (insn_decode(1 + i % (ISA_COUNT - 1), (struct bytes){code, sizeof(code)}, 4096, &insn))
            hashmap_put(&targets, insn.target, &text);
        if (i < 16) {
            json_add_bytes(&text, (const char *)code, sizeof(code));
            function_name_write(names[i % 4], i / 4, &text);
            near_names_offer(&near, names[i % 4], names[i % 4]);
        }
    }
    free(near_names_question(&near));
}
