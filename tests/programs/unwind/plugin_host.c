// Obeys lines, and answers each with `done`:
//   load PATH   loads a plugin.S, beside any others     swap PATH   loads it in place of the last
//   spin        runs the last for a while, through via(), whose frame takes 256 bytes in all
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "busy.h"

void via(long turns, void *function);
asm(".text; .globl via; .type via, @function; via: .cfi_startproc;"
    "sub $248, %rsp; .cfi_adjust_cfa_offset 248; call *%rsi;"
    "add $248, %rsp; .cfi_adjust_cfa_offset -248; ret; .cfi_endproc; .size via, . - via");

int main(void)
{
	void *library = NULL, *spin = NULL;

	for (char line[256]; fgets(line, sizeof(line), stdin); puts("done"), fflush(stdout)) {
		*strchr(line, '\n') = '\0';
		if (!strcmp(line, "spin")) {
			FOR_A_WHILE(1)
			via(3000000, spin);
			continue;
		}
		void *replaced = !strncmp(line, "swap", 4) && !dlclose(library) ? spin : NULL;
		if (!(library = dlopen(line + 5, RTLD_NOW)))
			errx(1, "%s", dlerror());
		spin = dlsym(library, "spin");
		if (replaced && spin != replaced)
			errx(1, "it was loaded elsewhere");
	}
	return 0;
}
