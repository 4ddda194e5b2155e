// Spins evenly through 48 MB of code, which is three times what the kernel may hold rules for.
#include <stdlib.h>
#include <time.h>

void sprawl(void);
asm(".text; .type sprawl, @function; sprawl: .cfi_startproc\n"
    ".rept 98304; .balign 512; mov $2000, %ecx; 1: dec %ecx; jnz 1b; .endr\n"
    "ret; .cfi_endproc; .size sprawl, . - sprawl");

int main(int count, char **arguments)
{
	while (clock() < strtod(arguments[1], NULL) * CLOCKS_PER_SEC)
		sprawl();
	return 0;
}
