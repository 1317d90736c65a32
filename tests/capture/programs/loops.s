# Endless code that needs no packet of Intel PT. The number of arguments chooses the kind.
	.globl _start
_start:	mov (%rsp), %rax
	cmp $2, %rax
	jb plain
	je recursion
	cmp $4, %rax
	jb tangled
itself:	jmp itself

plain:	nop
	jmp plain

recursion:
	push %rax
	call recursion

# It falls into code that has run, after more jumps than the encoder remembers.
tangled:
	.rept 70
	jmp 2f
	ud2
2:
	.endr
	jmp 3f
4:	nop
3:	nop
	jmp 4b

	.section .note.GNU-stack, "", @progbits
