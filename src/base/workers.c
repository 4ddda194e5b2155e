#include "base/workers.h"

#include <sched.h>
#include <signal.h>

#include "base/clock.h"

enum { MOST_WORKERS = 16, SPIN_NS = 30000 };

struct worker {
	struct error *(*work)(void *context, unsigned worker);
	void *context;
	unsigned number;
	bool has_thread;
	pthread_t thread;
	struct error *err;
};

unsigned workers_available(void)
{
	cpu_set_t cpus;
	// This fails only where there are more CPUs than the set can hold.
	if (sched_getaffinity(0, sizeof(cpus), &cpus))
		return MOST_WORKERS;
	return min(CPU_COUNT(&cpus), MOST_WORKERS);
}

// Most locks are held for far less time than sleeping and waking would take. Reading the clock
// spaces the tries, each of which takes the lock's memory from its holder.
void lock_contended(pthread_mutex_t *mutex)
{
	for (uint64_t until = monotonic_ns() + SPIN_NS; monotonic_ns() < until;)
		if (!pthread_mutex_trylock(mutex))
			return;
	pthread_mutex_lock(mutex);
}

struct error *thread_start(void *(*run)(void *), void *argument, pthread_t *thread)
{
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int errnum = pthread_create(thread, NULL, run, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return errnum ? error_os(errnum, "cannot start a thread") : NULL;
}

static void *run_worker(void *argument)
{
	struct worker *worker = argument;
	worker->err = worker->work(worker->context, worker->number);
	return NULL;
}

/*
 * Deal the CPUs out to the workers, the present one to the caller. A scheduler that packs tasks, as
 * in some virtual machines, would leave them on one CPU for longer than most of this work lasts.
 */
static void keep_apart(const struct worker *workers, unsigned count, const cpu_set_t *allowed)
{
	int here = max(sched_getcpu(), 0);

	for (unsigned i = 0; i < count; i++) {
		cpu_set_t share = {};
		for (unsigned step = 0, dealt = 0; step < CPU_SETSIZE; step++) {
			unsigned cpu = (here + step) % CPU_SETSIZE;
			if (CPU_ISSET(cpu, allowed) && dealt++ % count == i)
				CPU_SET(cpu, &share);
		}
		if (!i || workers[i].has_thread)
			pthread_setaffinity_np(i ? workers[i].thread : pthread_self(),
					       sizeof(share), &share);
	}
}

struct error *workers_run(unsigned count, struct error *(*work)(void *context, unsigned worker),
			  void *context)
{
	SCOPED(free) struct worker *workers = calloc(count ?: 1, sizeof(*workers));
	TRY(check_memory(workers));
	for (unsigned i = 0; i < count; i++) {
		struct worker *worker = &workers[i];
		*worker = (struct worker){ .work = work, .context = context, .number = i };
		if (i) {
			SCOPED(error)
			struct error *refused = thread_start(run_worker, worker, &worker->thread);
			worker->has_thread = !refused;
		}
	}
	cpu_set_t allowed;
	bool is_dealt = count > 1 && !sched_getaffinity(0, sizeof(allowed), &allowed);
	if (is_dealt)
		keep_apart(workers, count, &allowed);
	struct error *err = NULL;
	for (unsigned i = 0; i < count; i++) {
		if (workers[i].has_thread)
			pthread_join(workers[i].thread, NULL);
		else
			run_worker(&workers[i]);
		err = error_first(err, workers[i].err);
	}
	if (is_dealt)
		sched_setaffinity(0, sizeof(allowed), &allowed);
	return err;
}
