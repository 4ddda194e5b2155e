#include "analysis/heap/program.h"

#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdio.h>

#include "analysis/heap/probes/functions.h"

static int open_command(const char *command)
{
	const int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;
	char path[PATH_MAX];

	if (strchr(command, '/'))
		return open(command, flags);
	for (const char *folder = getenv("PATH") ?: "", *end;; folder = end + 1) {
		end = strchrnul(folder, ':');
		snprintf(path, sizeof(path), "%.*s%s%s", (int)(end - folder), folder,
			 end > folder ? "/" : "", command);
		if (!access(path, X_OK))
			return open(path, flags);
		if (!*end)
			return -1;
	}
}

static bool has_loader(Elf *elf)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_INTERP)
			return true;
	return false;
}

static bool defines_malloc(Elf *elf)
{
	GElf_Shdr header;
	GElf_Sym symbol;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) ||
		    (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
			continue;

		Elf_Data *symbols = elf_getdata(section, NULL);
		for (int i = 0; gelf_getsym(symbols, i, &symbol); i++)
			if (symbol.st_shndx != SHN_UNDEF &&
			    GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
			    is_malloc(elf_strptr(elf, header.sh_link, symbol.st_name) ?: ""))
				return true;
	}
	return false;
}

enum program_kind program_kind_of(const char *command)
{
	SCOPED(fd) int fd = open_command(command);
	Elf *elf = fd >= 0 && elf_version(EV_CURRENT) ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
	enum program_kind kind = elf_kind(elf) != ELF_K_ELF	  ? PROGRAM_TAKES_LIBRARY :
				 gelf_getclass(elf) == ELFCLASS32 ? PROGRAM_IS_32_BIT :
				 !has_loader(elf)		  ? PROGRAM_IS_STATIC :
				 defines_malloc(elf)		  ? PROGRAM_HAS_OWN_MALLOC :
								    PROGRAM_TAKES_LIBRARY;

	elf_end(elf);
	return kind;
}
