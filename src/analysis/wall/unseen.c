#include "analysis/wall/unseen.h"

#include "base/clock.h"

#define ENOUGH_FOR_RATE_NS (100 * NS_PER_MS)
#define MOST_OWED_THREADS 1024

struct owed_time {
	struct task task; // Held.
	uint64_t ns;
	int32_t cpu;
};

bool wants_all_cycles(const struct event *event)
{
	return event_is(event, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES) &&
	       !event->levels_chosen && !event->sample_read;
}

static bool is_cycles(const struct live *live, const struct recorded_event *event)
{
	const struct open_event *open = &live->sampler.capture->events.items[event->index];

	return open->user_only &&
	       event_is(open->event, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
}

static bool free_owed(void *context, const struct map_entry *entry)
{
	struct owed_time *owed = entry->pointer;

	task_release(&owed->task);
	free(owed);
	return true;
}

static struct error *pay(struct unseen_cycles *unseen, const struct owed_time *owed, uint64_t time)
{
	// With no sample of either kind, the run was all but entirely in the kernel: any rate will
	// do.
	double rate = unseen->user_cycles ?
			      (double)unseen->user_cycles /
				      (double)max(unseen->user_ns, (uint64_t)NS_PER_MS) :
			      1;
	struct sample sample = { unseen->cycles, .time = time, .id = unseen->cycles->ids.items[0],
				 .cpu = owed->cpu };
	uint64_t room[2];
	struct observation made = label_observe(
		room, KERNEL_ADDRESS, &owed->task, &sample,
		unseen->live->source.events.routes.items[unseen->cycles->index].event, time);

	made.weight = sample.period = (uint64_t)(rate * (double)owed->ns);
	return stage_pass(&unseen->stage, &made);
}

static struct error *pay_all(struct consumer *consumer, uint64_t time)
{
	struct unseen_cycles *unseen = stage_of(consumer, struct unseen_cycles);

	map_for_each(entry, &unseen->owed)
		TRY(pay(unseen, entry->pointer, time));
	map_remove_if(&unseen->owed, free_owed, NULL);
	return NULL;
}

static struct error *take_kernel_time(struct unseen_cycles *unseen, const struct observation *seen)
{
	struct owed_time *owed = map_ensure_object(&unseen->owed, (uint32_t)seen->task.tid,
						   sizeof(*owed));
	TRY(check_memory(owed));

	task_hold(&seen->task);
	task_release(&owed->task);
	*owed = (struct owed_time){ seen->task, owed->ns + seen->weight, seen->sample->cpu };
	if (unseen->user_ns < ENOUGH_FOR_RATE_NS && unseen->owed.count < MOST_OWED_THREADS)
		return NULL;
	return pay_all(&unseen->stage.consumer, seen->end);
}

static struct error *on_sample(struct consumer *consumer, const struct observation *seen)
{
	struct unseen_cycles *unseen = stage_of(consumer, struct unseen_cycles);
	const struct sample *sample = seen->sample;

	if (sample->event == unseen->clock && unseen->cycles && sample->ip == KERNEL_ADDRESS)
		return take_kernel_time(unseen, seen);
	if (sample->event == unseen->clock) {
		unseen->user_ns += seen->weight;
		return NULL;
	}
	if (is_cycles(unseen->live, sample->event)) {
		unseen->cycles = sample->event;
		unseen->user_cycles += seen->weight;
	}
	return stage_pass(&unseen->stage, seen);
}

static void release(struct stage *stage)
{
	struct unseen_cycles *unseen = container_of(stage, struct unseen_cycles, stage);

	map_remove_if(&unseen->owed, free_owed, NULL);
	map_deinit(&unseen->owed);
}

struct error *unseen_cycles_attach(struct unseen_cycles *unseen, struct live *live,
				   const struct recorded_event *clock)
{
	*unseen = (struct unseen_cycles){
		.stage = { .consumer = { .sample = on_sample,
					 .cut = pay_all,
					 .ignores_chains = true },
			   .release = release },
		.live = live,
		.clock = clock,
	};
	vec_for_each(event, &live->source.header->events) {
		if (!is_cycles(live, *event))
			continue;
		unseen->cycles = unseen->cycles ?: *event;
		live->sampler.plans[(*event)->index].is_reweighed = true;
	}
	return source_add_stage(&live->source, &unseen->stage);
}
