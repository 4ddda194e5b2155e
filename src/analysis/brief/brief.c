#include "analysis/brief/brief.h"

#include "source/kept.h"
#include "source/live/live.h"

// What a longer life leaves unsampled is too small a part of it to bend a profile.
#define BRIEF_PERIODS 10
#define MAX_COMMANDS 4096

struct task_account {
	int64_t unsampled; // In the event's unit.
	uint64_t count, ran_ns;
	size_t counts; // How many CPUs have given theirs.
};

struct command_account {
	int64_t owed;
};

static bool measures_cpu_time(const struct open_event *open)
{
	const struct perf_event_attr *attr = &open->attr;

	return (event_is_clock(open->event) ||
		event_is(open->event, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES)) &&
	       attr->inherit && attr->freq && attr->sample_type & PERF_SAMPLE_PERIOD &&
	       !(attr->sample_type & PERF_SAMPLE_READ) && !open->event->levels_chosen;
}

static struct error *on_sample(struct consumer *consumer, const struct observation *seen)
{
	struct brief_tasks *brief = stage_of(consumer, struct brief_tasks);

	// A clock counts in the kernel, even where it may not sample there. Cycles do not.
	bool is_counted = seen->sample->ip != KERNEL_ADDRESS ||
			  brief->event->attr.type == PERF_TYPE_SOFTWARE;

	if (seen->sample->event == brief->event && is_counted) {
		struct task_account *account = map_pointer(&brief->tasks,
							   (uint32_t)seen->sample->tid);
		if (account)
			account->unsampled -= (int64_t)seen->weight;
	}
	return stage_pass(&brief->stage, seen);
}

static bool free_account(void *context, const struct map_entry *entry)
{
	free(entry->pointer);
	return true;
}

static struct error *settle(struct brief_tasks *brief, const struct side_observation *seen,
			    const struct task_account *task)
{
	const char *name = seen->task.comm;
	uint64_t key = hash_bytes(name, strlen(name), 0), room[2];

	if (brief->commands.count > MAX_COMMANDS)
		map_remove_if(&brief->commands, free_account, NULL);
	struct command_account *command = map_ensure_object(&brief->commands, key,
							    sizeof(*command));
	TRY(check_memory(command));
	// It may be negative: the kernel lets related tasks finish each other's periods.
	command->owed += task->unsampled;
	if ((double)command->owed * (double)task->ran_ns <
	    (double)brief->period_ns * (double)task->count)
		return NULL;

	struct sample sample = { brief->event, .time = seen->side->time,
				 .id = brief->event->ids.items[0], .cpu = max(seen->side->cpu, 0) };
	const struct source_event *event =
		brief->live->source.events.routes.items[brief->event->index].event;
	struct observation made = label_observe(room, NOT_SAMPLED_ADDRESS, &seen->task, &sample,
						event, sample.time);
	made.weight = sample.period = command->owed;
	command->owed = 0;
	return stage_pass(&brief->stage, &made);
}

/** An exit brings a count for each CPU. */
static struct error *take_count(struct brief_tasks *brief, const struct side_observation *seen)
{
	const struct side_read *read = &seen->side->read;
	struct task_account *account = map_pointer(&brief->tasks, (uint32_t)read->tid);

	if (!account || !read->counters.count)
		return NULL;
	uint64_t count =
		sample_read_counter(&read->counters, brief->event->attr.read_format, 0).value;
	account->unsampled += (int64_t)count;
	account->count += count;
	account->ran_ns += read->counters.time_running;
	if (++account->counts < brief->counts_per_task)
		return NULL;

	SCOPED(free) struct task_account *ended = account;
	map_remove(&brief->tasks, (uint32_t)read->tid);
	return ended->count && ended->ran_ns < BRIEF_PERIODS * brief->period_ns ?
		       settle(brief, seen, ended) :
		       NULL;
}

static struct error *on_side(struct consumer *consumer, const struct side_observation *seen)
{
	struct brief_tasks *brief = stage_of(consumer, struct brief_tasks);
	const struct side_record *side = seen->side;

	if (side->type == PERF_RECORD_READ && side->event == brief->event)
		return take_count(brief, seen);
	if (side->type != PERF_RECORD_FORK || !side->time)
		return NULL;
	struct task_account *account = map_ensure_object(&brief->tasks, (uint32_t)side->task.tid,
							 sizeof(*account));
	if (account)
		*account = (struct task_account){};
	return check_memory(account);
}

static bool free_if_gone(void *machine, const struct map_entry *entry)
{
	return !machine_has_thread(machine, (int32_t)entry->key) && free_account(NULL, entry);
}

// A count may be lost, and a task that is not followed has none.
static struct error *on_forget(struct consumer *consumer, const struct binary_vec *binaries)
{
	struct brief_tasks *brief = stage_of(consumer, struct brief_tasks);

	map_remove_if(&brief->tasks, free_if_gone, brief->live->source.machine);
	return NULL;
}

static void release(struct stage *stage)
{
	struct brief_tasks *brief = container_of(stage, struct brief_tasks, stage);

	map_remove_if(&brief->tasks, free_account, NULL);
	map_remove_if(&brief->commands, free_account, NULL);
	map_deinit(&brief->tasks);
	map_deinit(&brief->commands);
}

static struct error *ask_for_counts(struct instrument *instrument, struct live *live)
{
	live->options.sampling.exit_counts = !target_is_cpu_wide(live->options.target);
	return NULL;
}

static struct error *attach(struct instrument *instrument, struct live *live)
{
	struct brief_tasks *brief = container_of(instrument, struct brief_tasks, instrument);
	const struct capture *capture = live->sampler.capture;

	vec_for_each(open, &capture->events) {
		if (!open->attr.inherit_stat || !measures_cpu_time(open))
			continue;
		brief->live = live;
		brief->event = live->source.header->events.items[open - capture->events.items];
		brief->counts_per_task = max(capture->cpus.count, (size_t)1);
		brief->period_ns = NS_PER_SECOND / open->attr.sample_freq;
		return source_add_stage(&live->source, &brief->stage);
	}
	return NULL;
}

struct instrument *brief_tasks_init(struct brief_tasks *brief)
{
	*brief = (struct brief_tasks){
		.instrument = { .add_events = ask_for_counts, .attach = attach },
		.stage = { .consumer = { .sample = on_sample,
					 .side = on_side,
					 .forget = on_forget,
					 .ignores_chains = true },
			   .release = release },
	};
	return &brief->instrument;
}
