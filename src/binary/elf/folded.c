// Functions with the same code may be folded into one, by a linker's --icf or by the compiler.
// Their symbols then look like aliases, which name one function; this tells the two apart by the
// names.
#include "arch/arch.h"
#include "base/file.h"
#include "binary/body.h"
#include "binary/elf/demangle.h"

enum { FOLDED_NAMES_LIMIT = 16 << 10 }; // In bytes.

static bool linker_can_fold(const struct image *image)
{
	GElf_Shdr header;
	struct cursor comments = section_contents(image ? image->elf : NULL, ".comment", &header);
	for (const char *comment; (comment = cursor_string(&comments)) && !comments.failed;)
		if (strstr(comment, "LLD ") || starts_with(comment, "mold "))
			return true;
	return image_section(image, ".note.gnu.gold-version") ||
	       image_section(image, ".note.bolt_info");
}

// Libraries make their aliases weak, or begin them with an underscore.
static bool is_own_name(const struct symtab_entry *entry, bool with_c_names)
{
	return entry->is_function && !entry->open_ended &&
	       (is_mangled(entry->name) ||
		(with_c_names && entry->binding != STB_WEAK && entry->name[0] != '_'));
}

static bool may_have_folded_c(struct body *body)
{
	if (first_try(body, PART_LINKER))
		body->linker_can_fold = linker_can_fold(body->file ?: body->debug_file);
	return body->linker_can_fold;
}

static bool is_listed(const struct text *names, const char *raw)
{
	for (size_t at = 0; at < names->length; at += strlen(names->data + at) + 1)
		if (!strcmp(names->data + at, raw))
			return true;
	return false;
}

const char *body_folded_names(struct body *body, uint64_t start)
{
	const struct symtab_entry *all = body->symtab.items, *first = NULL;
	size_t end = count_at_most(all, body->symtab.count, start, start), begin = end;
	bool are_static = true, are_several = false;
	while (begin && all[begin - 1].start == start)
		are_static &= all[--begin].binding == STB_LOCAL;
	if (body->binary.kind != BINARY_FILE || end - begin < 2)
		return NULL;

	bool with_c_names = are_static || may_have_folded_c(body);
	SCOPED(text) struct text names = {};
	for (const struct symtab_entry *entry = all + begin; entry < all + end; entry++) {
		size_t size = strlen(entry->name) + 1;
		if (names.length + size > FOLDED_NAMES_LIMIT)
			break;
		if (!is_own_name(entry, with_c_names) || is_listed(&names, entry->name))
			continue;
		are_several = are_several || (first && !is_same_function(first->name, entry->name));
		first = first ?: entry;
		text_bytes(&names, entry->name, size);
	}
	return are_several && !names.errnum ? arena_copy(&body->arena, names.data, names.length) :
					      NULL;
}

/** The symbol that the call before @offset names directly, or NULL. */
static const struct symbol *call_target(struct body *body, uint64_t offset)
{
	const struct image *file = body_file(body);
	const struct arch_frames *frames =
		file ? arch_by_elf_machine(file->header.e_machine)->frames : NULL;
	uint64_t address = binary_address(&body->binary, offset);
	const uint8_t *code =
		frames ? image_bytes(file, address - ARCH_MAX_CALL_SIZE, ARCH_MAX_CALL_SIZE) : NULL;
	int64_t displacement;
	if (!code || !frames->ends_in_call(code, &displacement) || !displacement)
		return NULL;
	return binary_named_symbol(&body->binary, body_offset(body, address + displacement));
}

const char *binary_callee(struct binary *binary, uint64_t offset)
{
	SCOPED(lock) pthread_mutex_t *held = binary_lock(binary);
	struct body *body = body_of(binary);
	const char *embedded = map_pointer(&body->embedded.callees, offset);
	if (embedded || binary->kind != BINARY_FILE)
		return embedded;
	// In a folded caller, the debug information may be that of another function.
	const struct symbol *caller = binary_symbol(binary, offset - 1);
	const struct symbol *target = caller && caller->folded ? NULL : call_target(body, offset);
	if (target && ends_with(target->raw_name, "@plt"))
		return target->raw_name;
	const char *callee = NULL;
	if (target && target->folded && body_dwarf(body))
		notice_error(body_notices(body), NOTICE_WARNING,
			     lines_callee(body, binary_address(binary, offset), &callee));
	return callee;
}
