"""The assembly of a program with Go's table of functions, in each form that Go has written."""

MAGICS = {2: 0xFFFFFFFB, 16: 0xFFFFFFFA, 18: 0xFFFFFFF0, 20: 0xFFFFFFF1, 26: 0xFFFFFFF1}
FUNCTIONS = {"runtime.main": 12, "main.(*T).grind": 40, "example.com/a%2eb.Map[...]": 4}  # and their sizes
SPACING = 64


def go_program(minor, word=8, section=".gopclntab", magic=None):
    """The functions start at the label `text`, after some C code. Instructions count as four bytes."""
    pointer = ".quad" if word == 8 else ".long"
    count = len(FUNCTIONS)

    def entry(index):
        return f".long {index * SPACING}" if minor >= 18 else f"{pointer} text+{index * SPACING}"

    def offset(label, part):
        return f"{label}-{'table' if minor == 2 else part}"

    parts = ["names-table", 0, 0, "steps-table", "index-table"]
    header = {2: [], 16: [0, *parts], 26: [0, 0, *parts]}.get(minor, [0, "text", *parts])
    lines = [".text", ".globl top", f"top: .skip {SPACING}", f"text: .skip {count * SPACING}"]
    lines += ['.section .noptrdata,"aw"', ".long 0"]
    if minor == 26:
        lines += ['.section .go.module,"aw"', f"{pointer} table", f".skip {21 * word}", f"{pointer} text"]
    lines += [f'.section {section},"aw"', ".balign 8"]
    start = [f".long {magic or MAGICS[minor]}", f".byte 0,0,4,{word}"]
    if section == ".data.rel.ro":  # other data comes first, and some looks like a header
        lines += [*start, ".skip 80"]
    lines += ["table:", *start, *(f"{pointer} {value}" for value in [count, *header]), "index:"]
    for index in range(count):
        lines += [entry(index), f"{'.long' if minor >= 18 else pointer} {offset(f'record{index}', 'index')}"]
    lines.append(entry(count))
    for index in range(count):
        fields = f"{offset(f'name{index}', 'names')},0,0,{offset(f'steps{index}', 'steps')}"
        lines += [f"record{index}:", entry(index), f".long {fields}"]
    lines += ["steps: .byte 0"]
    for index, size in enumerate(FUNCTIONS.values()):
        lines.append(f"steps{index}: .byte 2,1,{f'16,{size // 4 - 1},' if size > 4 else ''}0")
    lines += ["names:", *(f'name{index}: .asciz "{name}"' for index, name in enumerate(FUNCTIONS))]
    return "\n".join([*lines, ".byte 0\n"])
