#include "binary/binaries.h"

#include "base/clock.h"
#include "base/file.h"
#include "binary/body.h"
#include "system/modules.h"

#define KERNEL_NAME "[kernel.kallsyms]"
// A compiler runs again and again, and should not be read anew each time.
#define LINGER_NS (30 * NS_PER_SECOND)
#define LINGERING_BYTES_LIMIT (UINT64_C(256) << 20)

static const char *const anonymous_prefixes[] = {
	"//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "[heap]", "[stack", "[anon",
};

struct error *binaries_create(const struct binaries_options *options, struct binaries **ret)
{
	struct binaries *binaries = calloc(1, sizeof(*binaries));
	TRY(check_memory(binaries));
	if (options)
		binaries->options = *options;
	if (binaries->options.symfs && !binaries->options.symfs[strspn(options->symfs, "/")])
		binaries->options.symfs = NULL;
	pthread_mutex_init(&binaries->lock, NULL);
	pthread_mutex_init(&binaries->pins_lock, NULL);
	pthread_mutex_init(&binaries->kallsyms_lock, NULL);
	*ret = binaries;
	return NULL;
}

void binary_hold(struct binary *binary)
{
	if (binary)
		body_of(binary)->references++;
}

void binary_release(struct binary *binary)
{
	if (binary && !--body_of(binary)->references)
		free(body_of(binary));
}

struct binary *binary_twin(struct binary *binary)
{
	struct body *body = body_of(binary);
	SCOPED(lock) pthread_mutex_t *held = lock(&body->lock);

	if (!body->twin && (body->twin = malloc(sizeof(*body))))
		*body->twin = (struct body){
			.binary = *binary,
			.registry = body->registry,
			.key = body->key,
			.references = 1,
			.file_path = body->file_path,
			.reference = body->reference,
			.original = body,
			.root_fd = body->root_fd,
			.lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
		};
	return body->twin ? &body->twin->binary : NULL;
}

static void drop_body(struct body *body)
{
	if (body->twin)
		drop_body(body->twin);
	body_deinit(body);
	binary_release(&body->binary);
}

void binaries_destroy(struct binaries *binaries)
{
	if (!binaries)
		return;

	pins_deinit(binaries);
	vec_for_each(body, &binaries->bodies)
		drop_body(*body);
	vec_deinit(&binaries->bodies);
	index_deinit(&binaries->by_key);
	index_deinit(&binaries->listed_by_path);
	map_deinit(&binaries->embedded_strings);
	map_deinit(&binaries->embedded_frames);
	kallsyms_deinit(&binaries->kallsyms);

	arena_deinit(&binaries->arena);
	free(binaries);
}

struct notices *binaries_notices(const struct binaries *binaries)
{
	return binaries->options.notices;
}

size_t binaries_count(struct binaries *binaries)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&binaries->lock);
	return binaries->bodies.count;
}

struct binary *binaries_at(struct binaries *binaries, uint32_t position)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&binaries->lock);
	return &binaries->bodies.items[position]->binary;
}

bool recorded_here(const struct binaries *binaries)
{
	return !binaries->options.header || host_is_this_one(&binaries->options.header->host);
}

static uint64_t hash_path(const char *path)
{
	return hash_bytes(path, strlen(path), 0);
}

static struct error *index_listed(struct binaries *binaries)
{
	const struct header *header = binaries->options.header;
	for (; header && binaries->listed_count < header->binaries.count; binaries->listed_count++)
		TRY(index_add(&binaries->listed_by_path,
			      hash_path(header->binaries.items[binaries->listed_count].path),
			      binaries->listed_count));
	return NULL;
}

// The recording's table has ids by path, so it cannot tell which of two files at one path is meant.
static const struct recorded_binary *listed_at(const struct binaries *binaries, const char *path)
{
	const struct recorded_binary *found = NULL;
	index_for_each_match(at, &binaries->listed_by_path, hash_path(path)) {
		const struct recorded_binary *listed =
			&binaries->options.header->binaries.items[at];
		if (strcmp(listed->path, path) != 0)
			continue;
		if (found && !build_id_equal(&found->build_id, &listed->build_id))
			return NULL;
		found = listed;
	}
	return found;
}

static const struct recorded_binary *listed_kernel(const struct binaries *binaries)
{
	if (!binaries->options.header)
		return NULL;
	vec_for_each(listed, &binaries->options.header->binaries)
		if (listed->cpumode == PERF_RECORD_MISC_KERNEL && !is_module_file(listed->path) &&
		    (listed->path[0] != '[' || starts_with(listed->path, "[kernel.")))
			return listed;
	return NULL;
}

static void name_kernel(struct body *body, const struct recorded_binary *listed)
{
	const char *after_name = strchr(body->key.path, ']');
	body->reference = after_name && after_name[1] ? after_name + 1 : NULL;
	body->binary.path = body->binary.name = KERNEL_NAME;
	body->file_path = NULL;
	if (listed && listed->path[0] != '[') {
		body->binary.name = "[kernel.vmlinux]";
		body->file_path = arena_strdup(&body->arena, listed->path);
	}
}

static const char *module_name(const char *path, struct arena *arena)
{
	char name[MODULE_NAME_SIZE];
	return is_module_file(path) ? arena_printf(arena, "[%s]", module_name_of(path, name)) :
				      basename(path);
}

static struct error *identify(struct body *body)
{
	struct binaries *binaries = body->registry;
	const struct binary_key *key = &body->key;
	TRY(index_listed(binaries));
	const struct recorded_binary *listed = key->kind == BINARY_KERNEL ?
						       listed_kernel(binaries) :
						       listed_at(binaries, key->path);
	if (listed && !key->build_id.size && key->generation >> 32 != STAMP_TAG) {
		body->binary.build_id = listed->build_id;
		body->id_is_from_table = true;
	}
	if (key->kind == BINARY_KERNEL)
		name_kernel(body, listed);
	else if (key->kind == BINARY_MODULE)
		body->binary.name = module_name(key->path, &body->arena);
	return body->binary.name ? NULL : error_no_memory();
}

static struct error *add_body(struct binaries *binaries, const struct binary_key *key,
			      struct body **ret)
{
	TRY(vec_reserve(&binaries->bodies, binaries->bodies.count + 1));
	struct body *body = malloc(sizeof(*body) + strlen(key->path) + 1);
	TRY(check_memory(body));
	const char *path = body->path;
	*body = (struct body){
		.binary = { binaries->next_id++, key->kind, path, NULL, key->build_id, key->base },
		.registry = binaries,
		.key = *key,
		.references = 1,
		.file_path = key->path[0] == '[' ? NULL : path,
		.root_fd = -1,
		.lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
	};
	body->key.path = strcpy(body->path, key->path);
	body->binary.name = basename(path);
	binaries->bodies.items[binaries->bodies.count++] = *ret = body;
	return identify(body);
}

static bool same_key(const struct binary_key *a, const struct binary_key *b)
{
	return a->kind == b->kind && a->inode == b->inode && a->generation == b->generation &&
	       a->base == b->base && build_id_equal(&a->build_id, &b->build_id) &&
	       !strcmp(a->path, b->path);
}

static uint64_t hash_key(const struct binary_key *key)
{
	return hash_bytes(key->build_id.bytes, BUILD_ID_MAX,
			  hash_path(key->path) + key->inode + key->generation + key->base);
}

static struct error *ensure_body(struct binaries *binaries, const struct binary_key *key,
				 struct body **ret)
{
	uint64_t hash = hash_key(key);

	index_for_each_match(at, &binaries->by_key, hash) {
		*ret = binaries->bodies.items[at];
		if (same_key(&(*ret)->key, key))
			return NULL;
	}
	TRY(add_body(binaries, key, ret));
	return index_add(&binaries->by_key, hash, binaries->bodies.count - 1);
}

struct error *body_for_key(struct binaries *binaries, const struct binary_key *key,
			   struct body **ret)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&binaries->lock);

	TRY(ensure_body(binaries, key, ret));
	(*ret)->asked_ns = monotonic_ns();
	return NULL;
}

/** The newest come first to the room for those that linger. */
static size_t mark_unused(struct binaries *binaries, uint64_t since_ns)
{
	uint64_t now = monotonic_ns(), room = LINGERING_BYTES_LIMIT, bytes;
	size_t count = 0;

	for (size_t at = binaries->bodies.count; at--;) {
		struct body *body = binaries->bodies.items[at];

		if (body->references > 1 || body->asked_ns >= since_ns || body->is_target) {
			body->held_ns = now;
		} else if (now - max(body->held_ns, body->asked_ns) < LINGER_NS &&
			   body_may_return(body, &bytes) && bytes <= room) {
			room -= bytes;
		} else {
			body->binary.is_forgotten = true;
			count++;
		}
	}
	return count;
}

struct error *binaries_take_unused(struct binaries *binaries, uint64_t since_ns,
				   struct binary_vec *unused)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&binaries->lock);
	size_t kept = 0;

	TRY(vec_reserve(unused, binaries->bodies.count));
	if (!mark_unused(binaries, since_ns))
		return NULL;
	vec_for_each(body, &binaries->bodies) {
		if ((*body)->binary.is_forgotten)
			unused->items[unused->count++] = &(*body)->binary;
		else
			binaries->bodies.items[kept++] = *body;
	}
	binaries->bodies.count = kept;
	index_deinit(&binaries->by_key);
	for (size_t at = 0; at < kept; at++)
		TRY(index_add(&binaries->by_key, hash_key(&binaries->bodies.items[at]->key), at));
	return NULL;
}

void binaries_drop(struct binaries *binaries, const struct binary_vec *unused)
{
	if (unused->count)
		pins_forget(binaries);
	vec_for_each(binary, unused)
		drop_body(body_of(*binary));
}

static struct error *binary_for_key(struct binaries *binaries, const struct binary_key *key,
				    struct binary **ret)
{
	struct body *body;
	TRY(body_for_key(binaries, key, &body));
	*ret = &body->binary;
	return NULL;
}

const struct binary_key *binary_key(const struct binary *binary)
{
	return &body_of(binary)->key;
}

enum binary_kind kind_of_mapping(const char *path, unsigned cpumode)
{
	if (cpumode == PERF_RECORD_MISC_KERNEL || cpumode == PERF_RECORD_MISC_GUEST_KERNEL) {
		if (starts_with(path, "[kernel.") || starts_with(path, "[guest.kernel."))
			return BINARY_KERNEL;
		return BINARY_MODULE;
	}
	if (starts_with(path, "[vdso"))
		return BINARY_VDSO;
	for (size_t i = 0; i < ARRAY_SIZE(anonymous_prefixes); i++)
		if (starts_with(path, anonymous_prefixes[i]))
			return BINARY_ANONYMOUS;
	return !path[0] || path[0] == '[' ? BINARY_ANONYMOUS : BINARY_FILE;
}

struct error *binaries_for_mapping(struct binaries *binaries, const struct side_mmap *mmap,
				   unsigned cpumode, struct binary **ret)
{
	struct binary_key key = { kind_of_mapping(mmap->path, cpumode), mmap->path,
				  mmap->build_id };
	if (key.kind == BINARY_KERNEL) {
		key.base = mmap->offset;
	} else if (key.kind == BINARY_MODULE) {
		key.base = mmap->start;
	} else if (key.kind == BINARY_FILE && !key.build_id.size) {
		key.inode = mmap->inode;
		key.generation = mmap->inode_generation;
	} else if (key.kind == BINARY_VDSO && mmap->start <= UINT32_MAX && sizeof(void *) > 4) {
		key.base = 32; // A 32-bit process has another vDSO under the same name.
	}
	return binary_for_key(binaries, &key, ret);
}

uint64_t binary_mapping_offset(const struct binary *binary, const struct side_mmap *mmap)
{
	if (binary->kind == BINARY_KERNEL || binary->kind == BINARY_ANONYMOUS)
		return mmap->start;
	return binary->kind == BINARY_MODULE || binary->kind == BINARY_VDSO ? 0 : mmap->offset;
}

struct error *binaries_for_kernel_symbol(struct binaries *binaries,
					 const struct side_ksymbol *symbol, struct binary **ret)
{
	struct binary_key key = { BINARY_KERNEL_RUNTIME, symbol->name, .base = symbol->address,
				  .generation = symbol->length };
	TRY(binary_for_key(binaries, &key, ret));
	struct body *body = body_of(*ret);
	SCOPED(lock) pthread_mutex_t *held = lock(&body->lock);
	if (!first_try(body, PART_SYMBOLS))
		return NULL;
	return vec_push(&body->symtab, (struct symtab_entry){ 0, body->key.path, symbol->length });
}

struct error *binaries_add_generated(struct binaries *binaries, const char *path, const char *name,
				     const struct code_source *source, struct binary **ret)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&binaries->lock);

	struct body *body;
	TRY(add_body(binaries, &(struct binary_key){ BINARY_GENERATED, path }, &body));
	if (name)
		body->binary.name = arena_strdup(&body->arena, name);
	TRY(check_memory(body->binary.name));
	body->binary.language = source->language;
	body->source = *source;
	body->references++;
	*ret = &body->binary;
	return NULL;
}

static struct error *add_target(struct binaries *binaries, struct binary_key key,
				struct binary **ret)
{
	struct body *body;
	TRY(body_for_key(binaries, &key, &body));
	SCOPED(lock) pthread_mutex_t *held = lock(&body->lock);
	body->is_target = true;
	*ret = &body->binary;
	return NULL;
}

struct error *binaries_open_file(struct binaries *binaries, const char *path, struct binary **ret)
{
	SCOPED(image) struct image *image = NULL;
	TRY(image_open(path, &image));
	TRY(add_target(binaries,
		       (struct binary_key){ BINARY_FILE, path, image->build_id, image->inode,
					    STAMP_TAG << 32 | image->stamp },
		       ret));
	struct body *body = body_of(*ret);
	SCOPED(lock) pthread_mutex_t *held = lock(&body->lock);
	if (first_try(body, PART_FILE))
		body->file = TAKE(image);
	return NULL;
}

struct error *binaries_running_kernel(struct binaries *binaries, struct binary **ret)
{
	return add_target(
		binaries,
		(struct binary_key){ BINARY_KERNEL, KERNEL_NAME, running_kernel_build_id() }, ret);
}

struct error *binaries_running_module(struct binaries *binaries, const char *name,
				      struct binary **ret)
{
	SCOPED(arena) struct arena arena = {};
	const char *path = installed_module_path(name, binaries->options.symfs, &arena) ?:
				   arena_printf(&arena, "[%s]", name);
	TRY(check_memory(path));
	return add_target(binaries,
			  (struct binary_key){ BINARY_MODULE, path, running_module_build_id(name) },
			  ret);
}
