# Every condition under every setting of the flags, and every way to name a branch target.
# It ends in ud2 if a branch goes the wrong way.
        .globl _start
        .text
_start: xor %r15d, %r15d
1:      mov %r15d, %eax         # spread five bits over CF, PF, ZF, SF and OF
        xor %r14d, %r14d
        .irp bit, 0, 2, 6, 7, 11
        shr %eax
        jnc 2f
        bts $\bit, %r14d
2:
        .endr
        .irp cc, o, no, b, ae, e, ne, be, a, s, ns, p, np, l, ge, le, g
        .irp width, {disp8}, {disp32}
        push %r14
        popf
        set\cc %al
        \width j\cc 2f
        xor $1, %al
2:      test %al, %al
        jz wrong
        .endr
        .endr
        inc %r15d
        cmp $32, %r15d
        jb 1b

        .irp register, rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
        mov $leaf, %\register
        call *%\register
        mov $table + 8, %\register
        call *(%\register)
        call *-8(%\register)
        call *1000(%\register)
        mov $126, %\register
        call *table(, %\register, 8)
        push $0
        push $leaf
        mov $4, %\register
        call *-8(%rsp, %\register, 2)
        call *(%rsp)
        add $16, %rsp
        .endr
        call *table(%rip)
        call *table
        mov $table, %r12
        mov $1, %r13
        notrack call *(%r12, %r13, 8)
        call *(%r12d)           # with an address-size prefix
        push $0
        call pops
        mov $3, %ecx
1:      loop 1b
        jrcxz 1f
        ud2
1:      mov $100, %edi          # deeper than the hardware's stack of returns
        call recurse
        call stray
        ud2
landed: mov %cs, %eax           # a far return
        push %rax
        push $1f
        lretq
1:      mov $2, %ebx
1:      .byte 0xb0              # mov $0xc3, %al, whose operand is also run as a ret
inner:  ret
        cmp $0xc3, %al
        jne wrong
        call inner
        dec %ebx
        jnz 1b
        xor %edi, %edi
        mov $60, %eax
        syscall

wrong:  ud2
leaf:   rep ret
pops:   ret $8
stray:  movq $landed, (%rsp)
        ret
recurse: dec %edi
        jz 1f
        call recurse
1:      ret

        .data
table:  .quad leaf, leaf
        .fill 124, 8, 0
        .quad leaf
