# Calls with known counts of instructions, a system call and a tail call.
    .macro function name
    .globl \name
    .type \name, @function
\name:
    .endm

function _start             # 4 instructions
    call outer
    mov $60, %eax
    xor %edi, %edi
    syscall
    .size _start, . - _start

function outer              # 1 + 3 * 3 + 3
    mov $3, %ebx
1:  call leaf
    dec %ebx
    jnz 1b
    mov $39, %eax
    syscall
    jmp tail
    .size outer, . - outer

function tail               # 2
    call leaf
    ret
    .size tail, . - tail

function leaf               # 2
    nop
    ret
    .size leaf, . - leaf
