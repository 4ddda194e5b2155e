#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "analysis/heap/preload/preload.h"

#pragma weak dladdr1
#pragma weak dlvsym

const char *library_path;

static struct loaded_code {
	uintptr_t start, size;
} own_code, allocators[8];
static size_t allocator_count;

static void first_free(void *block)
{
	if (library_start())
		next.free(block);
}

// An allocator maps memory as it starts, with its locks held, and dlsym() may call it.
static void *first_mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset)
{
	return (void *)syscall(SYS_mmap, at, size, protection, flags, fd, offset);
}

static int first_munmap(void *at, size_t size)
{
	return (int)syscall(SYS_munmap, at, size);
}

static int first_mprotect(void *at, size_t size, int protection)
{
	return (int)syscall(SYS_mprotect, at, size, protection);
}

struct next_functions next = {
	.free = first_free,
	.mmap = first_mmap,
	.munmap = first_munmap,
	.mprotect = first_mprotect,
};

static bool holds(struct loaded_code range, const void *code)
{
	return (uintptr_t)code - range.start < range.size;
}

bool is_within_allocator(const void *code)
{
	for (size_t i = 0; i < allocator_count; i++)
		if (holds(allocators[i], code))
			return true;
	return holds(own_code, code);
}

// The C library's own allocator calls nothing that is wrapped here, and the rest of it is a client.
// Another wrapper may stand between this one and the allocator, which its name then gives away.
static int note_allocator(struct dl_phdr_info *object, size_t size, void *c_library)
{
	const char *name = strrchr(object->dlpi_name ?: "", '/') ?: "";
	bool is_known = strstr(name, "/libjemalloc") || strstr(name, "/libtcmalloc") ||
			strstr(name, "/libmimalloc");

	for (size_t i = 0; i < object->dlpi_phnum && allocator_count < ARRAY_SIZE(allocators);
	     i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		struct loaded_code range = { object->dlpi_addr + segment->p_vaddr,
					     segment->p_memsz };

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		if (holds(range, note_allocator)) {
			own_code = range;
			library_path = object->dlpi_name;
		} else if (is_known || (holds(range, next.malloc) && !holds(range, c_library))) {
			allocators[allocator_count++] = range;
		}
	}
	return 0;
}

#define FIND_NEXT(name) (next.name = dlsym(RTLD_NEXT, #name) ?: (void *)next.name)

/** On x86-64 there is an older version too, which an old dlsym() would give. */
static void *find_spawn(const char *name)
{
#ifdef __x86_64__
	if (dlvsym)
		return dlvsym(RTLD_NEXT, name, "GLIBC_2.15");
#endif
	return dlsym(RTLD_NEXT, name);
}

// The first call comes before there is a second thread, since making one allocates.
bool library_start(void)
{
	static enum { NOT_STARTED, FINDING, HAS_FUNCTIONS, STARTED } state;

	if (likely(state == STARTED))
		return true;
	if (state == FINDING) // An old dlsym() asks for memory, but can do without.
		return false;
	if (state == NOT_STARTED) {
		state = FINDING;
		FIND_NEXT(free);
		FIND_NEXT(malloc);
		FIND_NEXT(calloc);
		FIND_NEXT(realloc);
		FIND_NEXT(posix_memalign);
		FIND_NEXT(aligned_alloc);
		FIND_NEXT(memalign);
		FIND_NEXT(valloc);
		FIND_NEXT(strdup);
		FIND_NEXT(strndup);
		FIND_NEXT(reallocarray);
		FIND_NEXT(mmap);
		FIND_NEXT(munmap);
		FIND_NEXT(mprotect);
		FIND_NEXT(mremap);
		FIND_NEXT(execve);
		FIND_NEXT(execvpe);
		next.posix_spawn = find_spawn("posix_spawn");
		next.posix_spawnp = find_spawn("posix_spawnp");

		state = HAS_FUNCTIONS;
	}
	// The loader and a sanitizer allocate before the C library is ready.
	if (environ) {
		state = STARTED;
		dl_iterate_phdr(note_allocator, dlsym(RTLD_NEXT, "getpid"));
		post_open();
	}
	return true;
}

void *look_up(void *handle, const char *name)
{
	void *found = dlsym(handle, name);

	while (!found && dlerror()) // The second call frees the message.
		;
	return found;
}

static int (*read_clock)(clockid_t clock, struct timespec *time);

void true_time_start(void)
{
	void *c_library = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);

	read_clock = c_library ? look_up(c_library, "clock_gettime") : NULL;
}

uint64_t true_time(clockid_t clock)
{
	struct timespec now = {};

	if (read_clock)
		read_clock(clock, &now);
	else
		syscall(SYS_clock_gettime, clock, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

bool comes_first(const char *name)
{
	void *first = look_up(RTLD_DEFAULT, name);
	const ElfW(Sym) *symbol = NULL;
	Dl_info info;

	// A program at a fixed address has a stub for a function whose address it takes.
	return holds(own_code, first) ||
	       (dladdr1 && dladdr1(first, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
		symbol->st_shndx == SHN_UNDEF);
}

// AddressSanitizer would refuse to start behind another library.
// NOLINTBEGIN(bugprone-reserved-identifier)
EXPORTED const char *__asan_default_options(void);
EXPORTED const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
// NOLINTEND(bugprone-reserved-identifier)
