#include "binary/find/keeper.h"

#include <errno.h>
#include <glob.h>

#include "base/file.h"
#include "base/parse.h"
#include "binary/body.h"
#include "binary/find/cache.h"
#include "binary/find/files.h"

#define DEFAULT_LIMIT "1G"

/** One file to be copied. It owns the descriptor and the path. */
struct cache_errand {
	int fd;
	char *path;
	struct build_id id;
	const char *name;
	uint64_t size;
};

struct evictable {
	const struct cache_entry *entry;
	uint64_t used_ns, size;
};

static int newest_first(const void *a, const void *b)
{
	return compare(((const struct evictable *)b)->used_ns,
		       ((const struct evictable *)a)->used_ns);
}

static struct error *measure(const struct cache_entry *entry, uint64_t *size)
{
	__attribute__((cleanup(globfree))) glob_t files = {};
	TRY(cache_glob(entry->directory, "*", &files));
	struct stat status;
	for (size_t i = 0; i < files.gl_pathc; i++)
		*size += lstat(files.gl_pathv[i], &status) ? 0 : status.st_size;
	return NULL;
}

static struct error *evict(const char *directory, uint64_t limit)
{
	SCOPED(arena) struct arena arena = {};
	SCOPED(vec) struct cache_entries entries = {};
	SCOPED(vec) VEC(struct evictable) ours = {};
	TRY(cache_list(directory, &arena, &entries));
	vec_for_each(entry, &entries) {
		char path[PATH_MAX];
		struct stat mark;
		// perf leaves a probes file in every entry that it wants.
		if (stat(cache_path_in(entry, CACHE_EVICTABLE_MARK, path), &mark) ||
		    cache_holds(entry, "probes"))
			continue;
		TRY(vec_push(&ours, (struct evictable){ entry, timespec_ns(mark.st_mtim) }));
		TRY(measure(entry, &vec_last(&ours)->size));
	}
	vec_sort(&ours, newest_first);
	uint64_t total = 0;
	vec_for_each(candidate, &ours)
		if ((total += candidate->size) > limit)
			TRY(cache_remove(directory, candidate->entry));
	return NULL;
}

static void complain(struct notices *notices, struct error *err)
{
	notice_error(notices, NOTICE_WARNING,
		     error_wrap(err, "the binaries are not in the build-id cache"));
}

static struct error *run_errand(const char *directory, const struct cache_errand *errand)
{
	SCOPED(arena) struct arena arena = {};
	struct cache_entry entry;
	char path[PATH_MAX];

	TRY(cache_create_entry(directory, errand->path, &errand->id, &arena, &entry));
	SCOPED(fd)
	int mark = open(cache_path_in(&entry, CACHE_EVICTABLE_MARK, path),
			O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	if (mark < 0)
		return error_os(errno, "cannot write to %s", entry.directory);
	return cache_store(&entry, errand->name, errand->fd);
}

/** False when none is left. */
static bool run_errands(struct cache_keeper *keeper)
{
	SCOPED(vec) typeof(keeper->errands) taken = {};
	struct error *err = NULL;

	lock(&keeper->lock);
	swap(taken, keeper->errands);
	keeper->is_busy = taken.count;
	pthread_mutex_unlock(&keeper->lock);
	vec_for_each(errand, &taken) {
		err = err ?: run_errand(keeper->directory, errand);
		close(errand->fd);
		free(errand->path);
	}
	if (taken.count)
		complain(keeper->notices,
			 error_first(err, evict(keeper->directory, keeper->limit)));
	return taken.count;
}

static void *run_thread(void *keeper)
{
	while (run_errands(keeper))
		continue;
	return NULL;
}

static void join(struct cache_keeper *keeper)
{
	if (keeper->has_thread)
		pthread_join(keeper->thread, NULL);
	keeper->has_thread = false;
}

static struct error *set_to_work(struct cache_keeper *keeper)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&keeper->lock);

	if (keeper->is_busy || !keeper->errands.count)
		return NULL;
	join(keeper);
	TRY(thread_start(run_thread, keeper, &keeper->thread));
	keeper->is_busy = keeper->has_thread = true;
	return NULL;
}

struct kept_binary {
	struct cache_keeper *keeper;
	const struct binary *binary;
};

/** What waits is no more than the cache can hold. */
static struct error *add_errand(void *context, const struct cache_part *part)
{
	const struct kept_binary *kept = context;
	struct cache_keeper *keeper = kept->keeper;
	SCOPED(lock) pthread_mutex_t *held = lock(&keeper->lock);
	uint64_t waiting = 0;
	struct stat status;

	vec_for_each(errand, &keeper->errands)
		waiting += errand->size;
	if ((part->is_installed && !strcmp(part->name, "debug")) || fstat(part->fd, &status) ||
	    waiting + status.st_size > keeper->limit)
		return NULL;
	SCOPED(fd) int fd = fcntl(part->fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return error_os(errno, "cannot keep %s open", kept->binary->path);
	SCOPED(free) char *path = strdup(kept->binary->path);
	TRY(check_memory(path) ?: vec_reserve(&keeper->errands, keeper->errands.count + 1));
	keeper->errands.items[keeper->errands.count++] = (struct cache_errand){
		TAKE_FD(fd), TAKE(path), kept->binary->build_id, part->name, status.st_size
	};
	return NULL;
}

static struct error *keep_binary(struct cache_keeper *keeper, struct binary *binary)
{
	SCOPED(arena) struct arena arena = {};
	struct cache_entry entry;
	char mark[PATH_MAX];

	if (!binary->build_id.size)
		return NULL;
	if (cache_find(keeper->directory, &binary->build_id, &arena, &entry)) {
		bool is_ours = !utimensat(
			AT_FDCWD, cache_path_in(&entry, CACHE_EVICTABLE_MARK, mark), NULL, 0);
		// One of ours lacks its file if a recorder was killed while copying.
		if (!is_ours || cache_holds(&entry, main_part_name(binary)))
			return NULL;
	}
	TRY(binary_each_part(binary, add_errand, &(struct kept_binary){ keeper, binary }));
	return set_to_work(keeper);
}

static struct error *keep_sampled(struct cache_keeper *keeper, const struct binaries *binaries,
				  const struct binary_vec *sampled)
{
	if (!keeper->directory) {
		TRY(error_wrap(parse_size(getenv("SONDE_CACHE_LIMIT") ?: DEFAULT_LIMIT,
					  &keeper->limit),
			       "SONDE_CACHE_LIMIT"));
		keeper->directory = cache_root(binaries->options.cache_directory, &keeper->arena);
		keeper->notices = binaries->options.notices;
	}
	for (size_t i = 0; keeper->directory && i < sampled->count; i++)
		TRY(keep_binary(keeper, sampled->items[i]));
	return NULL;
}

void cache_keep_sampled(struct cache_keeper *keeper, struct binaries *binaries,
			const struct binary_vec *sampled)
{
	complain(binaries->options.notices, keep_sampled(keeper, binaries, sampled));
}

void cache_keeper_deinit(struct cache_keeper *keeper)
{
	join(keeper);
	run_thread(keeper); // For what no thread could be started for.
	vec_deinit(&keeper->errands);
	arena_deinit(&keeper->arena);
}
