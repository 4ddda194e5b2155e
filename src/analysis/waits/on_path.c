// The stage that keeps what is on the critical path.
//
// A wait is cut to the spans of its thread. The rest of those spans is time on the CPU, whose
// length is thus exact; it is shared among the samples that were taken within them.
#include "analysis/waits/path.h"
#include "base/clock.h"
#include "source/kept.h"
#include "source/wait.h"

struct path_account {
	struct path_thread *thread; // The spans that have passed are taken from it.
	const char *comm;	    // The machine forgets it some time after an exit.
	uint64_t time;		    // Up to which all is accounted for.
	uint64_t ran;		    // Since its last sample,
	uint64_t owed;		    // and on the path since the last one that was passed on.
	uint64_t owed_until;
	bool has_exited;
};

struct on_path {
	struct stage stage;
	struct source *source;
	struct critical_path path;
	struct map accounts; // By tid, of the threads that have spans.
	struct arena arena;
	const struct recorded_event *waits;
	uint64_t lost, unexplained;
};

/** How much of the time up to @until is on the path. A wait is passed on for those parts. */
static struct error *advance(struct on_path *on, struct path_account *account, uint64_t until,
			     const struct observation *waiting, uint64_t *covered)
{
	struct path_thread *thread = account->thread;

	for (*covered = 0; thread->spans.count; thread->spans.count--) {
		struct path_span span = *vec_last(&thread->spans);
		uint64_t start = max(span.start, account->time), end = min(span.end, until);

		if (start < end && waiting) {
			struct observation part = *waiting;
			part.start = start;
			part.end = end;
			part.weight = end - start;
			TRY(stage_pass(&on->stage, &part));
		} else if (start < end) {
			account->owed_until = end;
		}
		*covered += end - min(start, end);
		if (span.end >= until)
			break;
	}
	account->time = max(account->time, until);
	return NULL;
}

static struct error *run_until(struct on_path *on, struct path_account *account, uint64_t time)
{
	uint64_t covered;

	account->ran += time - min(account->time, time);
	TRY(advance(on, account, time, NULL, &covered));
	account->owed += covered;
	return NULL;
}

static struct error *pay(struct on_path *on, struct path_account *account, uint64_t label,
			 uint64_t length)
{
	const struct source_event *event = on->source->events.routes.items[on->waits->index].event;
	struct sample sample = { on->waits, .time = account->owed_until, .cpu = -1 };
	uint64_t room[2];
	struct task task;

	length = min(length, account->owed);
	if (!length)
		return NULL;
	machine_task(on->source->machine, account->thread->pid, account->thread->tid, sample.time,
		     &task);
	task.comm = account->comm ?: task.comm;
	struct observation made = label_observe(room, label, &task, &sample, event,
						sample.time - length);
	account->owed -= length;
	on->lost += label == LOST_ADDRESS ? length : 0;
	return stage_pass(&on->stage, &made);
}

/** The switches show far more time than the sample that follows them stands for. */
static struct error *pay_for_lost(struct on_path *on, struct path_account *account, uint64_t weight)
{
	uint64_t ran = account->ran;

	account->ran = 0;
	return ran > 4 * weight + NS_PER_MS ? pay(on, account, LOST_ADDRESS, ran - weight) : NULL;
}

static struct error *take_wait(struct on_path *on, struct path_account *account,
			       const struct observation *seen)
{
	struct wait wait = wait_decode(seen->sample);
	uint64_t woken_at = wait_woken_at(&wait, seen->sample), blocked, runnable;
	bool is_explained = wait.waker.kind == WAKER_TIMER || wait.waker.kind == WAKER_INTERRUPT ||
			    (wait.waker.kind == WAKER_UNKNOWN && wait.reason == WAIT_SLEEP);

	TRY(run_until(on, account, seen->start));
	TRY(advance(on, account, min(woken_at, seen->end), seen, &blocked));
	on->unexplained += is_explained ? 0 : blocked;
	return advance(on, account, seen->end, seen, &runnable);
}

static bool is_on_path(const struct path_account *account)
{
	const struct path_thread *thread = account->thread;
	return thread->spans.count && vec_last(&thread->spans)->start < account->time;
}

static struct error *on_sample(struct consumer *consumer, const struct observation *seen)
{
	struct on_path *on = stage_of(consumer, struct on_path);
	struct path_account *account = map_pointer(&on->accounts, (uint32_t)seen->task.tid);

	if (!account)
		return NULL;
	account->comm = seen->task.comm;
	if (seen->off_cpu)
		return take_wait(on, account, seen);
	TRY(run_until(on, account, seen->end));
	if (!seen->event->has_waits)
		return is_on_path(account) ? stage_pass(&on->stage, seen) : NULL;
	TRY(pay_for_lost(on, account, seen->weight));
	if (!is_on_path(account) || !account->owed)
		return NULL;
	struct observation weighed = *seen;
	weighed.weight = account->owed;
	account->owed = 0;
	return stage_pass(&on->stage, &weighed);
}

static struct error *on_side(struct consumer *consumer, const struct side_observation *seen)
{
	struct on_path *on = stage_of(consumer, struct on_path);
	const struct side_record *side = seen->side;

	if (side->type != PERF_RECORD_EXIT)
		return NULL;
	struct path_account *account = map_pointer(&on->accounts, (uint32_t)side->task.tid);
	if (!account)
		return NULL;
	account->comm = seen->task.comm;
	TRY(run_until(on, account, side->time));
	TRY(pay_for_lost(on, account, 0));
	account->has_exited = true;
	return pay(on, account, NOT_SAMPLED_ADDRESS, UINT64_MAX);
}

static void tell_of_unknown(const struct on_path *on)
{
	double percent = 100.0 / (double)max(on->path.end - on->path.start, UINT64_C(1));
	double lost = (double)on->lost * percent, unexplained = (double)on->unexplained * percent;

	if (lost + unexplained >= 0.05)
		notice(on->source->notices,
		       "%.1f%% of the critical path is unknown: %.1f%% in waits whose waker was not "
		       "observed, and %.1f%% in samples that are lost",
		       lost + unexplained, unexplained, lost);
}

static struct error *on_end(struct consumer *consumer)
{
	struct on_path *on = stage_of(consumer, struct on_path);

	map_for_each(entry, &on->accounts) {
		struct path_account *account = entry->pointer;

		TRY(pay_for_lost(on, account, 0));
		TRY(pay(on, account, NOT_SAMPLED_ADDRESS, UINT64_MAX));
		TRY(run_until(on, account, on->path.end));
		// A task goes on for a while after its EXIT record, and only then wakes its parent.
		TRY(pay(on, account, account->has_exited ? EXIT_ADDRESS : LOST_ADDRESS,
			UINT64_MAX));
	}
	tell_of_unknown(on);
	return NULL;
}

static void release(struct stage *stage)
{
	struct on_path *on = container_of(stage, struct on_path, stage);

	critical_path_deinit(&on->path);
	map_deinit(&on->accounts);
	arena_deinit(&on->arena);
	free(on);
}

static struct error *open_accounts(struct on_path *on)
{
	map_for_each(entry, &on->path.threads) {
		struct path_thread *thread = entry->pointer;

		if (!thread->spans.count)
			continue;
		struct path_account *account = arena_new(&on->arena, struct path_account);
		TRY(check_memory(account));
		account->thread = thread;

		account->time = min(thread->first_seen, vec_last(&thread->spans)->start);
		TRY(map_set_pointer(&on->accounts, entry->key, account));
	}
	return NULL;
}

struct error *critical_path_add_stage(struct source *source, int32_t tid)
{
	struct on_path *on = malloc(sizeof(*on));

	TRY(check_memory(on));
	*on = (struct on_path){
		.stage = { .consumer = { .sample = on_sample,
					 .side = on_side,
					 .end = on_end,
					 .ignores_chains = true },
			   .release = release },
		.source = source,
	};
	TRY(source_add_stage(source, &on->stage));
	// It must see all of each thread, so it goes before any stage that drops something.
	for (size_t at = source->stages.count - 1; at; at--)
		swap(source->stages.items[at], source->stages.items[at - 1]);
	vec_for_each(event, &source->header->events)
		if (source->events.routes.items[(*event)->index].off_cpu)
			on->waits = *event;
	TRY(source_needs_waits(source));
	TRY(critical_path_find(source, tid, &on->path));
	return open_accounts(on);
}

void critical_path_measure(const struct source *source, uint64_t *length, uint64_t *unknown)
{
	const struct on_path *on = container_of(source->stages.items[0], struct on_path, stage);

	*length = on->path.end - on->path.start;
	*unknown = on->lost + on->unexplained;
}
