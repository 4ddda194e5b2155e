// Maps other code into the middle of a library, then runs what is on either side.
#include <dlfcn.h>
#include <err.h>
#include <sys/mman.h>

int main(int argc, char **argv)
{
	void *library = dlopen(argv[1], RTLD_NOW);
	if (!library)
		errx(1, "%s", dlerror());
	if (mmap(dlsym(library, "hole"), 65536, PROT_READ | PROT_EXEC,
		 MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
		err(1, "mmap");
	((void (*)(void))dlsym(library, "before_hole"))();
	((void (*)(void))dlsym(library, "after_hole"))();
	return 0;
}
