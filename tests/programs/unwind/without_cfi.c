// Built with frame pointers, but for the leaf, and with no CFI at all.
#include "busy.h"

STEP void inner_without_cfi(void (*callback)(void))
{
	callback();
}

void framed_without_cfi(void (*callback)(void))
{
	inner_without_cfi(callback);
}

STEP void bare_leaf(void)
{
	for (long i = 0; i < 500000; i++)
		asm volatile("");
}

void calls_bare_leaf(void)
{
	FOR_A_WHILE(1)
	bare_leaf();
}
