#include "binary/kernel/kallsyms.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>

#include "base/file.h"
#include "binary/body.h"

enum {
	CHUNK_SIZE = 16 << 10,
	// No function is this long. It keeps a symbol before a gap from claiming all of the gap.
	SYMBOL_SIZE_LIMIT = 1 << 20,
};

/** Without a branch, which digits and letters in turn would have the CPU guess wrong. */
static unsigned hex_value(unsigned char digit)
{
	return (digit & 0xf) + 9 * (digit >> 6);
}

static char *skip_blanks(char *at)
{
	while (*at == ' ' || *at == '\t')
		at++;
	return at;
}

bool kallsyms_parse(char *line, struct kallsyms_entry *entry)
{
	uint64_t address = 0;
	char *digits = skip_blanks(line), *at = digits;
	for (; isxdigit((unsigned char)*at); at++)
		address = address << 4 | hex_value(*at);
	char *type = skip_blanks(at);
	if (at == digits || type == at || !*type)
		return false;
	char *name = skip_blanks(type + 1), *name_end = name + strcspn(name, " \t\r");
	char *module = skip_blanks(name_end);
	*entry = (struct kallsyms_entry){ address, *type, name };
	if (*module == '[') {
		*strchrnul(module, ']') = '\0';
		entry->module = module + 1;
	}
	*name_end = '\0';
	return name != type + 1 && *name;
}

bool kallsyms_names_a_place(const struct kallsyms_entry *entry)
{
	return entry->address && entry->name[0] != '$' && strchr("TtWwDdBb", entry->type);
}

struct symtab_entry kallsyms_symbol(const struct kallsyms_entry *entry, uint64_t base)
{
	uint8_t binding = entry->type == 'W' ? STB_WEAK :
			  entry->type < 'a'  ? STB_GLOBAL :
					       STB_LOCAL;

	return (struct symtab_entry){ entry->address - base, entry->name, SYMBOL_SIZE_LIMIT,
				      binding, .open_ended = true };
}

/** Visit the whole lines of @chunk and remove them. */
static struct error *visit_lines(struct text *chunk,
				 struct error *(*visit)(void *context,
							const struct kallsyms_entry *entry),
				 void *context)
{
	char *line = chunk->data, *end = line + chunk->length;
	for (char *newline; (newline = memchr(line, '\n', end - line)); line = newline + 1) {
		*newline = '\0';
		struct kallsyms_entry entry;
		if (kallsyms_parse(line, &entry))
			TRY(visit(context, &entry));
	}
	chunk->length = end - line;
	memmove(chunk->data, line, chunk->length);
	return NULL;
}

struct error *kallsyms_each(const char *path,
			    struct error *(*visit)(void *context,
						   const struct kallsyms_entry *entry),
			    void *context)
{
	path = path ?: "/proc/kallsyms";
	SCOPED(fd) int fd = openat(AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return error_os(errno, "cannot open %s", path);
	SCOPED(text) struct text chunk = {};
	SCOPED(error) struct error *err = NULL;
	for (ssize_t got = CHUNK_SIZE; !err && got == CHUNK_SIZE;) {
		char *room = text_reserve(&chunk, CHUNK_SIZE);
		TRY(check_memory(room));
		got = read_full(fd, room, CHUNK_SIZE);
		if (got < 0)
			return error_os(errno, "cannot read %s", path);
		chunk.length += got;
		if (got < CHUNK_SIZE)
			text_char(&chunk, '\n');
		err = visit_lines(&chunk, visit, context);
	}
	return err && err->code != ERROR_STOP ? TAKE(err) : NULL;
}

static struct build_id build_id_in_file(const char *path)
{
	SCOPED(text) struct text notes = {};
	error_destroy(file_read(AT_FDCWD, path, &notes));
	return build_id_in_notes(notes.data, notes.length);
}

struct build_id running_kernel_build_id(void)
{
	return build_id_in_file("/sys/kernel/notes");
}

struct build_id running_module_build_id(const char *name)
{
	SCOPED(text) struct text path = {};
	text_add(&path, "/sys/module/");
	for (; *name; name++)
		text_char(&path, (char)(*name == '-' ? '_' : *name));
	text_add(&path, "/notes/.note.gnu.build-id");
	return build_id_in_file(text_string(&path));
}

const void *running_vdso(size_t *size)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	if (!header || header->e_ident[EI_CLASS] != ELFCLASS64)
		return NULL;
	*size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	return header;
}

struct build_id running_vdso_build_id(void)
{
	size_t size;
	const Elf64_Ehdr *header = running_vdso(&size);
	for (size_t i = 0; header && i < header->e_phnum; i++) {
		const Elf64_Phdr *segment = (const Elf64_Phdr *)((char *)header + header->e_phoff) +
					    i;
		if (segment->p_type == PT_NOTE)
			return build_id_in_notes((char *)header + segment->p_offset,
						 segment->p_filesz);
	}
	return (struct build_id){};
}
