# A program whose path can be read off the text: every instruction has a label.
        .globl _start
        .text
_start: mov $2, %ebx
again:  call copy
count:  dec %ebx
repeat: jnz again
save:   pushf                   # must not show the tracer's trap flag
fetch:  pop %rdi
mask:   and $0x100, %edi
shift:  shr $8, %edi
here:   call pick               # a call that only fetches its address
pick:   pop %rax
aim:    lea leave(%rip), %rax
go:     jmp *%rax
        ud2
leave:  mov $60, %eax
exit:   syscall

copy:   lea -128(%rsp), %rdi
size:   mov $64, %ecx
fill:   rep stosb
back:   ret
