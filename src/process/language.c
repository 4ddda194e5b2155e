#include "process/language.h"

#include <stdatomic.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/containers/arena.h"
#include "base/file.h"
#include "base/workers.h"
#include "binary/binaries.h"

#define PAGE_FUNCTIONS 1024
#define LONGEST_STRING 4096
#define FEWEST_NUMBERS 16384 // That are gone through before one is given again.
// A stack that a stage has kept, such as a waker's, may outlast its process.
#define GRACE_NS NS_PER_SECOND

struct language_file {
	struct mapping mapping;
	struct map functions; // By a hash of the name and the first line, or the next free key.
	uint64_t key;
	uint64_t left_at; // When the last user did. 0 if the table no longer holds the binary.
	uint32_t users;
	enum language language;
	char path[];
};

struct known_function {
	struct language_function function;
	struct language_file *file;
	uint32_t number;
	char name[];
};

/** Readers take no lock: nothing moves, and each pointer is stored once what it leads to is whole.
 */
struct function_page {
	_Atomic(const struct known_function *) functions[PAGE_FUNCTIONS];
};

struct language_table {
	_Atomic(struct function_page *) pages[LANGUAGE_FUNCTIONS_MAX / PAGE_FUNCTIONS];
	struct binaries *binaries;
	pthread_mutex_t lock;	  // Of the rest.
	struct map files;	  // By a hash of the path and the language, or the next free key.
	struct language_user own; // Of the unknown functions, and of those that were loaded.
	uint32_t unknown[LANGUAGE_LIMIT]; // Plus 1.
	uint32_t count, next_number;
	struct arena arena;
};

const char *language_name(unsigned language)
{
	static const char *const names[LANGUAGE_LIMIT] = {
		[LANGUAGE_PYTHON] = "Python",
		[LANGUAGE_JAVA] = "Java",
		[LANGUAGE_JAVASCRIPT] = "JavaScript",
		[LANGUAGE_RUBY] = "Ruby",
	};
	return language < LANGUAGE_LIMIT ? names[language] : NULL;
}

struct error *language_table_create(struct binaries *binaries, struct language_table **ret)
{
	*ret = calloc(1, sizeof(**ret));
	TRY(check_memory(*ret));
	(*ret)->binaries = binaries;
	(*ret)->own.table = *ret;
	pthread_mutex_init(&(*ret)->lock, NULL);
	return NULL;
}

static void file_destroy(struct language_table *table, struct language_file *file)
{
	map_for_each(entry, &file->functions) {
		struct known_function *known = entry->pointer;
		table->pages[known->number / PAGE_FUNCTIONS]
			->functions[known->number % PAGE_FUNCTIONS] = NULL;
		table->count--;
		free(known);
	}
	map_deinit(&file->functions);
	if (file->users || file->left_at)
		binary_release(file->mapping.binary);
	free(file);
}

void language_table_destroy(struct language_table *table)
{
	if (!table)
		return;
	map_for_each(entry, &table->files)
		file_destroy(table, entry->pointer);
	map_deinit(&table->files);
	map_deinit(&table->own.files);
	arena_deinit(&table->arena);
	free(table);
}

static const struct known_function *find(const struct language_table *table, uint32_t number)
{
	const struct function_page *page = number < LANGUAGE_FUNCTIONS_MAX ?
						   table->pages[number / PAGE_FUNCTIONS] :
						   NULL;
	return page ? page->functions[number % PAGE_FUNCTIONS] : NULL;
}

const struct mapping *language_table_mapping(const struct language_table *table, uint64_t address)
{
	const struct known_function *known = find(table, language_function_of(address));
	return known ? &known->file->mapping : NULL;
}

static const char *symbol_at(void *table, uint64_t offset, uint64_t *start, uint64_t *size)
{
	const struct known_function *known = is_language_address(offset) ?
						     find(table, language_function_of(offset)) :
						     NULL;

	*size = 1 << LANGUAGE_LINE_BITS;
	*start = offset - offset % *size;
	return known ? known->function.name : NULL;
}

static bool line_at(void *table, uint64_t offset, const char **file, uint32_t *line)
{
	const struct known_function *known = is_language_address(offset) ?
						     find(table, language_function_of(offset)) :
						     NULL;

	if (!known)
		return false;
	*file = known->function.file;
	*line = language_line_of(offset) ?: known->function.first_line;
	return *file && *line;
}

/** Its base name; with its folder, where every package has a file of that name. */
static const char *short_name(const char *path)
{
	const char *name = basename(path);

	if (name - path < 2 || (!starts_with(name, "__") && !starts_with(name, "index.")))
		return name;
	const char *slash = memrchr(path, '/', name - path - 1);
	return slash ? slash + 1 : path;
}

static struct error *add_binary(struct language_table *table, struct language_file *file)
{
	struct code_source source = {
		.symbol = symbol_at, .line = line_at, .context = table, .language = file->language
	};
	return binaries_add_generated(table->binaries, file->path, short_name(file->path), &source,
				      &file->mapping.binary);
}

static struct error *ensure_file(struct language_table *table, const char *path,
				 enum language language, struct language_file **ret)
{
	size_t size = strlen(path) + 1;
	uint64_t key = hash_bytes(path, size, language);

	for (; (*ret = map_pointer(&table->files, key)); key++)
		if ((*ret)->language == language && !strcmp((*ret)->path, path))
			return NULL;
	SCOPED(free) struct language_file *file = malloc(sizeof(*file) + size);
	TRY(check_memory(file));
	*file = (struct language_file){
		{ .path = file->path }, .key = key, .left_at = monotonic_ns(), .language = language
	};
	memcpy(file->path, path, size);
	TRY(add_binary(table, file));
	struct error *err = map_set_pointer(&table->files, key, file);
	if (err)
		binary_release(file->mapping.binary);
	else
		*ret = TAKE(file);
	return err;
}

/** Needs the lock, like those that follow. */
static struct error *use_file_of(struct language_user *user,
				 const struct language_function *function,
				 struct language_file **ret)
{
	char nameless[32];

	snprintf(nameless, sizeof(nameless), "[%s]", language_name(function->language));
	TRY(ensure_file(user->table, function->file && *function->file ? function->file : nameless,
			function->language, ret));
	struct language_file *file = *ret;
	if (map_find(&user->files, file->key))
		return NULL;
	TRY(map_set_pointer(&user->files, file->key, file));
	if (!file->users++ && !file->left_at)
		binary_hold(file->mapping.binary);
	return NULL;
}

/** Where @file has @function, or else the free key for it. */
static uint64_t key_in(const struct language_file *file, const struct language_function *function)
{
	uint64_t key = hash_bytes(function->name, strlen(function->name), function->first_line);

	for (const struct known_function *known; (known = map_pointer(&file->functions, key));
	     key++)
		if (known->function.first_line == function->first_line &&
		    !strcmp(known->name, function->name))
			break;
	return key;
}

static struct error *put(struct language_table *table, struct language_file *file, uint64_t key,
			 uint32_t number, const struct language_function *function)
{
	_Atomic(struct function_page *) *page = &table->pages[number / PAGE_FUNCTIONS];
	size_t size = strlen(function->name) + 1;
	SCOPED(free) struct known_function *known = malloc(sizeof(*known) + size);

	if (!*page)
		*page = arena_new(&table->arena, struct function_page);
	TRY(check_memory(known && *page));
	*known = (struct known_function){ *function, file, number };
	known->function.name = memcpy(known->name, function->name, size);
	known->function.file = function->file && *function->file ? file->path : NULL;
	TRY(map_set_pointer(&file->functions, key, known));
	(*page)->functions[number % PAGE_FUNCTIONS] = TAKE(known);
	table->count++;
	return NULL;
}

static uint32_t free_number(struct language_table *table)
{
	uint32_t limit = min(2 * table->count + FEWEST_NUMBERS, (uint32_t)LANGUAGE_FUNCTIONS_MAX);

	for (;; table->next_number++) {
		table->next_number = table->next_number < limit ? table->next_number : 0;
		if (!find(table, table->next_number))
			return table->next_number++;
	}
}

static void encode(const struct language_function *function, struct text *out)
{
	const char *strings[] = { function->name, function->file ?: "" };

	text_uleb128(out, function->language);
	text_uleb128(out, function->first_line);
	for (size_t i = 0; i < ARRAY_SIZE(strings); i++) {
		text_bytes(out, strings[i], strnlen(strings[i], LONGEST_STRING));
		text_char(out, '\0');
	}
}

static struct error *add(struct language_user *user, const struct language_function *function,
			 size_t limit, uint32_t *number)
{
	struct language_table *table = user->table;
	struct language_file *file;

	if (table->files.count >= LANGUAGE_FUNCTIONS_MAX && limit < LANGUAGE_FUNCTIONS_MAX)
		return error_stop();
	TRY(use_file_of(user, function, &file));
	uint64_t key = key_in(file, function);
	const struct known_function *known = map_pointer(&file->functions, key);
	if (!known && table->count >= limit)
		return error_stop();
	*number = known ? known->number : free_number(table);
	return known ? NULL : put(table, file, key, *number, function);
}

uint32_t language_table_unknown(struct language_table *table, enum language language)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&table->lock);
	uint32_t number = LANGUAGE_FUNCTIONS_MAX - 1;
	char name[48];

	if (table->unknown[language])
		return table->unknown[language] - 1;
	snprintf(name, sizeof(name), "[unknown %s frame]", language_name(language));
	error_destroy(add(&table->own, &(struct language_function){ language, name },
			  LANGUAGE_FUNCTIONS_MAX, &number));
	table->unknown[language] = number + 1;
	return number;
}

uint32_t language_user_add(struct language_user *user, const struct language_function *function)
{
	uint32_t number;

	lock(&user->table->lock);
	SCOPED(error)
	struct error *err = add(user, function, LANGUAGE_FUNCTIONS_MAX - LANGUAGE_LIMIT, &number);
	pthread_mutex_unlock(&user->table->lock);
	return err ? language_table_unknown(user->table, function->language) : number;
}

void language_user_deinit(struct language_user *user)
{
	if (!user->table)
		return;
	SCOPED(lock) pthread_mutex_t *held = lock(&user->table->lock);
	uint64_t now = monotonic_ns();

	map_for_each(entry, &user->files) {
		struct language_file *file = entry->pointer;
		file->users--;
		file->left_at = now;
	}
	map_deinit(&user->files);
}

void language_table_age(struct language_table *table, uint64_t now)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&table->lock);

	map_for_each(entry, &table->files) {
		struct language_file *file = entry->pointer;
		if (file->users || !file->left_at || now < file->left_at + GRACE_NS)
			continue;
		file->left_at = 0;
		binary_release(file->mapping.binary);
	}
}

struct error *language_table_forget(struct language_table *table, const struct binary_vec *binaries)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&table->lock);

	vec_for_each(binary, binaries) {
		struct language_file *file;
		if (!(*binary)->language)
			continue;
		TRY(ensure_file(table, (*binary)->path, (*binary)->language, &file));
		if (file->mapping.binary != *binary)
			continue;
		// Another thread may have found a use for it just now.
		if (file->users || file->left_at) {
			TRY(add_binary(table, file));
			binary_release(*binary);
		} else {
			map_remove(&table->files, file->key);
			file_destroy(table, file);
		}
	}
	return NULL;
}

void language_table_encode(const struct language_table *table, uint32_t function, struct text *out)
{
	text_uleb128(out, function + 1);
	encode(&find(table, function)->function, out);
}

/** It is never looked up by its name. */
static struct error *load(struct language_table *table, uint32_t number,
			  const struct language_function *function)
{
	struct language_file *file;

	TRY(use_file_of(&table->own, function, &file));
	return put(table, file, number, number, function);
}

struct error *language_table_load(struct language_table *table, const struct private_data *data)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&table->lock);
	struct cursor in = cursor_over(data->bytes, data->size, false);

	if (data->version != FUNCTIONS_VERSION)
		return error_hint(
			error_new(
				ERROR_UNSUPPORTED,
				"skipped names of a language's functions in version %u of their format",
				data->version),
			"a later sonde reads them");
	cursor_u64(&in); // It has no time.
	for (uint64_t number; cursor_left(&in) && (number = cursor_uleb128(&in));) {
		struct language_function function;
		uint64_t language = cursor_uleb128(&in);

		function.language = min(language, (uint64_t)LANGUAGE_LIMIT);
		function.first_line = cursor_uleb128(&in);
		function.name = cursor_string(&in);
		function.file = cursor_string(&in);
		in.failed |= number > LANGUAGE_FUNCTIONS_MAX;
		if (in.failed)
			break;
		if (language_name(function.language) && !find(table, number - 1))
			TRY(load(table, number - 1, &function));
	}
	return in.failed ? error_new(ERROR_BAD_DATA,
				     "skipped damaged names of a language's functions") :
			   NULL;
}
