// Two functions with pages of nothing between them.
// Build with -fno-toplevel-reorder and -fno-ipa-icf, which keep them in order and apart.
#include "busy.h"

void before_hole(void)
{
	BUSY();
}

asm(".text\n.balign 65536\n.globl hole\nhole: .skip 65536");

void after_hole(void)
{
	BUSY();
}
