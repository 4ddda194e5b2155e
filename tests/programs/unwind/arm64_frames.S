// Frames of each kind, to be sampled in made-up recordings. It is never run.
	.macro function name
	.globl \name
	.type \name, %function
\name:
	.endm

function _start
	.cfi_startproc
	.cfi_undefined x30
	bl caller
	nop
	.cfi_endproc
	.size _start, . - _start

function caller
	.cfi_startproc
	stp x29, x30, [sp, -16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x29, -16
	.cfi_offset x30, -8
	mov x29, sp
	bl leaf
	nop
	.cfi_endproc
	.size caller, . - caller

function leaf
	.cfi_startproc
	nop
	nop
	.cfi_endproc
	.size leaf, . - leaf

	.skip 256 // Code without CFI next to the entry point would pass for a root.
function leaf_without_cfi
	nop
	nop
	.size leaf_without_cfi, . - leaf_without_cfi

function first_plt_entry
	stp x16, x30, [sp, -16]!
	adrp x16, _start
	ldr x17, [x16, 16]
	add x16, x16, 16
	br x17
	.size first_plt_entry, . - first_plt_entry

// Its CFI is as wrong as that of glibc 2.36's, which forgets what the PLT has pushed.
function lazy_binder
	.cfi_startproc
	nop
	.cfi_offset x30, 8
	sub sp, sp, 32
	.cfi_def_cfa_offset 32
	bl leaf
	add sp, sp, 32
	.cfi_def_cfa_offset 0
	ldp x17, x30, [sp], 16
	br x16
	.cfi_endproc
	.size lazy_binder, . - lazy_binder
