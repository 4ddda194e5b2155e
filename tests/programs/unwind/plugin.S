// spin(turns), in a frame of FRAME bytes. Its code has the same length for any FRAME above 127.
	.text
	.globl spin
	.type spin, @function
spin:
	.cfi_startproc
	sub $FRAME, %rsp
	.cfi_adjust_cfa_offset FRAME
1:	dec %rdi
	jnz 1b
	add $FRAME, %rsp
	.cfi_adjust_cfa_offset -FRAME
	ret
	.cfi_endproc
	.size spin, . - spin
	.section .note.GNU-stack, "", @progbits
