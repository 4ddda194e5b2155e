#include "binary/kernel/kallsyms_copy.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "binary/kernel/kallsyms.h"
#include "system/root.h"

enum {
	PAGE_BYTES = 1024,
	MARGIN_BYTES = 1536, // Holds the end of one line and all of the next.
};

/** The lines that start in so many bytes of the file, and the symbol after them. */
struct kallsyms_page {
	bool is_read;
	uint64_t first; // As the file has it. The modules' lines come last, whatever their
			// addresses.
	struct symtab symbols;
};

struct kallsyms_copy {
	int fd;
	uint64_t slide;
	struct arena arena;
	size_t page_count;
	struct kallsyms_page pages[];
};

static struct error *parse_page(struct kallsyms_copy *copy, struct kallsyms_page *page, char *line,
				const char *end)
{
	for (char *newline; (newline = strchr(line, '\n')); line = newline + 1) {
		struct kallsyms_entry entry;

		*newline = '\0';
		if (!kallsyms_parse(line, &entry) || entry.module)
			continue;
		bool is_symbol = kallsyms_names_a_place(&entry);
		if (page->first == UINT64_MAX || (is_symbol && !page->symbols.count))
			page->first = entry.address;
		if (!is_symbol)
			continue;
		entry.name = arena_strdup(&copy->arena, entry.name);
		TRY(check_memory(entry.name) ?:
			    vec_push(&page->symbols, kallsyms_symbol(&entry, -copy->slide)));
		if (line >= end)
			break;
	}
	return symtab_sort(&page->symbols);
}

/** One that cannot be read has no symbols. */
static struct kallsyms_page *page_at(struct kallsyms_copy *copy, size_t number)
{
	struct kallsyms_page *page = &copy->pages[number];
	size_t before = !!number, size = before + PAGE_BYTES + MARGIN_BYTES;

	if (page->is_read)
		return page;
	*page = (struct kallsyms_page){ true, UINT64_MAX };
	char bytes[1 + PAGE_BYTES + MARGIN_BYTES + 1] = "";
	if (pread_full(copy->fd, bytes, size, (off_t)(number * PAGE_BYTES - before)) < 0)
		return page;
	char *first_line = before ? strchr(bytes, '\n') : bytes;
	SCOPED(error)
	struct error *err =
		first_line ? parse_page(copy, page, first_line, bytes + before + PAGE_BYTES) : NULL;
	if (err)
		page->symbols.count = 0;
	return page;
}

static bool slide_to(struct kallsyms_copy *copy, const char *reference, uint64_t base)
{
	for (size_t number = 0; number < copy->page_count; number++) {
		uint64_t address = symtab_start_of(&page_at(copy, number)->symbols, reference);

		if (!address)
			continue;
		copy->slide = base - address;
		for (size_t read = 0; read <= number; read++)
			vec_for_each(symbol, &copy->pages[read].symbols)
				symbol->start += copy->slide;
		return true;
	}
	return false;
}

struct kallsyms_copy *kallsyms_copy_open(const char *path, const char *reference, uint64_t base)
{
	SCOPED(fd) int fd = open_regular(AT_FDCWD, path);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return NULL;
	size_t count = (status.st_size + PAGE_BYTES - 1) / PAGE_BYTES;
	struct kallsyms_copy *copy = calloc(1, sizeof(*copy) + count * sizeof(*copy->pages));
	if (!copy)
		return NULL;
	*copy = (struct kallsyms_copy){ TAKE_FD(fd), .page_count = count };
	if (!slide_to(copy, reference, base))
		kallsyms_copy_destroy(TAKE(copy));
	return copy;
}

void kallsyms_copy_destroy(struct kallsyms_copy *copy)
{
	if (!copy)
		return;
	for (size_t number = 0; number < copy->page_count; number++)
		vec_deinit(&copy->pages[number].symbols);
	arena_deinit(&copy->arena);
	fd_leave(&copy->fd);
	free(copy);
}

const struct symtab *kallsyms_copy_near(struct kallsyms_copy *copy, uint64_t address)
{
	size_t low = 0;

	for (size_t high = copy->page_count; high - low > 1;) {
		size_t middle = low + (high - low) / 2;

		if (page_at(copy, middle)->first <= address - copy->slide)
			low = middle;
		else
			high = middle;
	}
	return &page_at(copy, low)->symbols;
}

int kallsyms_copy_fd(const struct kallsyms_copy *copy)
{
	return copy->fd;
}
