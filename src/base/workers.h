// Threads for work that splits. They leave the process's signals to the thread that started them.
#pragma once

#include <pthread.h>

#include "base/error.h"

/** How many CPUs this process may use, capped where merging would cost more than it saves. */
unsigned workers_available(void);

/**
 * Call @work once for each @worker below @count, at the same time, and return the first error.
 * Worker 0 runs on the calling thread, as does afterwards any whose thread cannot be started.
 */
MUST_CHECK struct error *workers_run(unsigned count,
				     struct error *(*work)(void *context, unsigned worker),
				     void *context);

/** pthread_create() with every signal blocked in the new thread. */
MUST_CHECK struct error *thread_start(void *(*run)(void *), void *argument, pthread_t *thread);

void lock_contended(pthread_mutex_t *mutex);

/** SCOPED(lock) pthread_mutex_t *held = lock(&mutex); */
static inline pthread_mutex_t *lock(pthread_mutex_t *mutex)
{
	if (unlikely(pthread_mutex_trylock(mutex)))
		lock_contended(mutex);
	return mutex;
}

static inline void lock_leave(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}
