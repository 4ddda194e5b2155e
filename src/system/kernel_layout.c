// libbpf copies and indexes the six megabytes, and then searches them once for each name. That
// takes as long as all the rest of a short command, so this makes one pass over them where they
// lie.
#include "system/kernel_layout.h"

#include <fcntl.h>
#include <linux/btf.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/containers/vec.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/scope.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"

enum { KIND_DECL_TAG = 17, KIND_ENUM64 = 19, KINDS, DEEPEST_NESTING = 16 };

/** How many words follow a type of each kind: once, and for each of its members. */
static const struct {
	uint8_t once, each;
} tails[KINDS] = {
	[BTF_KIND_INT] = { 1 },	      [BTF_KIND_ARRAY] = { 3 },
	[BTF_KIND_STRUCT] = { 0, 3 }, [BTF_KIND_UNION] = { 0, 3 },
	[BTF_KIND_ENUM] = { 0, 2 },   [BTF_KIND_FUNC_PROTO] = { 0, 2 },
	[BTF_KIND_VAR] = { 1 },	      [BTF_KIND_DATASEC] = { 0, 3 },
	[KIND_DECL_TAG] = { 1 },      [KIND_ENUM64] = { 0, 3 },
};

struct kernel_types {
	struct cursor types, strings;
	struct u32_vec places; // In .types, by id less one.
};

static const char *string_at(const struct kernel_types *all, uint32_t offset)
{
	return offset < cursor_left(&all->strings) ? (const char *)all->strings.at + offset : "";
}

static long member_offset(const struct kernel_types *all, uint32_t id, const char *name, int depth)
{
	if (id - 1 >= all->places.count || depth > DEEPEST_NESTING)
		return -1;
	const struct btf_type *type = (const void *)(all->types.start + all->places.items[id - 1]);
	const struct btf_member *members = (const void *)(type + 1);
	unsigned kind = BTF_INFO_KIND(type->info);

	if (kind == BTF_KIND_TYPEDEF || kind == BTF_KIND_CONST || kind == BTF_KIND_VOLATILE)
		return member_offset(all, type->type, name, depth + 1);
	if (kind != BTF_KIND_STRUCT && kind != BTF_KIND_UNION)
		return -1;
	for (unsigned i = 0; i < BTF_INFO_VLEN(type->info); i++) {
		const struct btf_member *member = &members[i];
		long within = -1;

		if (!member->name_off)
			within = member_offset(all, member->type, name, depth + 1);
		else if (!strcmp(string_at(all, member->name_off), name))
			within = 0;
		if (within >= 0)
			return within + BTF_MEMBER_BIT_OFFSET(member->offset) / 8;
	}
	return -1;
}

/** Each of @ids becomes that of the first structure with its name. */
static struct error *index_types(struct kernel_types *all, const struct kernel_member_name *names,
				 size_t count, uint32_t *ids)
{
	TRY(vec_reserve(&all->places, cursor_left(&all->types) / sizeof(struct btf_type)));
	for (const struct btf_type *type; (type = cursor_bytes(&all->types, sizeof(*type)));) {
		unsigned kind = BTF_INFO_KIND(type->info);

		if (kind >= KINDS ||
		    !cursor_array(&all->types,
				  tails[kind].once + tails[kind].each * BTF_INFO_VLEN(type->info),
				  sizeof(uint32_t)))
			break;
		TRY(vec_push(&all->places, (uint32_t)((const uint8_t *)type - all->types.start)));
		const char *name = string_at(all, kind == BTF_KIND_STRUCT ? type->name_off : 0);
		for (size_t i = 0; *name && i < count; i++)
			if (!ids[i] && *name == *names[i].structure &&
			    !strcmp(name, names[i].structure))
				ids[i] = all->places.count;
	}
	return NULL;
}

static struct cursor section_of(struct cursor file, uint64_t offset, uint32_t size)
{
	cursor_bytes(&file, offset);
	return cursor_slice(&file, size);
}

static void search(struct cursor file, const struct kernel_member_name *names, size_t count,
		   long *offsets)
{
	SCOPED(free) uint32_t *ids = calloc(count, sizeof(*ids));
	struct btf_header header;

	cursor_copy(&(struct cursor[]){ file }[0], &header, sizeof(header));
	struct kernel_types all = {
		section_of(file, (uint64_t)header.hdr_len + header.type_off, header.type_len),
		section_of(file, (uint64_t)header.hdr_len + header.str_off, header.str_len),
	};
	if (!ids || header.magic != BTF_MAGIC || !cursor_left(&all.strings) || all.strings.end[-1])
		return;
	error_destroy(index_types(&all, names, count, ids));
	for (size_t i = 0; i < count; i++)
		offsets[i] = member_offset(&all, ids[i], names[i].member, 0);
	vec_deinit(&all.places);
}

void kernel_layout_find(const struct kernel_member_name *names, size_t count, long *offsets)
{
	SCOPED(fd) int fd = open(BTF_PATH, O_RDONLY | O_CLOEXEC);
	struct stat status;

	for (size_t i = 0; i < count; i++)
		offsets[i] = -1;
	if (fd < 0 || fstat(fd, &status))
		return;
	ssize_t size = status.st_size;
	void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0); // From Linux 6.16.
	if (bytes == MAP_FAILED) {
		bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
		if (bytes == MAP_FAILED)
			return;
		size = read_full(fd, bytes, size);
	}
	search(cursor_over(bytes, max(size, (ssize_t)0), false), names, count, offsets);
	munmap(bytes, status.st_size);
}
