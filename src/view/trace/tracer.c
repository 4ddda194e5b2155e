#include "view/trace/tracer.h"

static bool is_full(const struct tracer *tracer)
{
	return tracer->choices->max_events && tracer->shown >= tracer->choices->max_events;
}

static struct error *count_line(struct tracer *tracer)
{
	tracer->shown++;
	if (tracer->style.out->errnum)
		return text_flush(tracer->style.out);
	return is_full(tracer) ? error_stop() : NULL;
}

static struct error *on_call(struct tracer *tracer, const struct observation *seen,
			     const struct call *call)
{
	const struct trace_choices *choices = tracer->choices;
	if (!(call->syscall ? choices->syscalls[call_slot(call)] : choices->unknown_syscalls) ||
	    is_full(tracer) || (choices->paths && !path_set_is_touched(choices->paths, call)))
		return NULL;
	if (choices->shows_summary)
		TRY(call_summary_add(&tracer->summary, call));
	if (!choices->shows_lines || (choices->shows_failures_only && !call_errno(call)) ||
	    seen->weight < choices->least_duration ||
	    (call_is_birth(call) && !tracer->style.arguments.as_perf))
		return NULL;
	TRY(chain_places(&tracer->stack, &seen->task.space, seen->chain, seen->sample->cpumode,
			 !tracer->keeps_kernel_frames));
	if (tracer->stack.count < choices->min_stack)
		return NULL;
	tracer->layout->call(&tracer->style, call, &tracer->stack);
	return count_line(tracer);
}

static struct error *on_fate(struct tracer *tracer, const struct observation *seen,
			     const struct fate *fate)
{
	if (!(fate->is_death ? tracer->choices->shows_exits : tracer->choices->shows_signals))
		return NULL;
	tracer->layout->fate(&tracer->style, seen, fate);
	return count_line(tracer);
}

static bool is_software(const struct sample *sample, uint64_t config)
{
	return sample->event->attr.type == PERF_TYPE_SOFTWARE &&
	       sample->event->attr.config == config;
}

static struct error *on_other_event(struct tracer *tracer, const struct observation *seen)
{
	const struct trace_choices *choices = tracer->choices;
	if (!choices->shows_lines)
		return NULL;
	TRY(chain_places(&tracer->stack, &seen->task.space, seen->chain, seen->sample->cpumode,
			 false));
	if (tracer->stack.count < choices->min_stack)
		return NULL;
	struct trace_event event = { seen,
				     { seen->sample->raw, seen->sample->raw_size },
				     &tracer->stack };
	bool is_major = is_software(seen->sample, PERF_COUNT_SW_PAGE_FAULTS_MAJ);
	bool is_minor = is_software(seen->sample, PERF_COUNT_SW_PAGE_FAULTS_MIN);
	if (!(is_major || is_minor) || !(seen->sample->event->attr.sample_type & PERF_SAMPLE_ADDR))
		tracer->layout->event(&tracer->style, &event);
	else if (is_major ? choices->shows_major_faults : choices->shows_minor_faults)
		tracer->layout->fault(&tracer->style, &event, is_major);
	else
		return NULL;
	return count_line(tracer);
}

static struct error *on_sample(struct consumer *consumer, const struct observation *seen)
{
	struct tracer *tracer = container_of(consumer, struct tracer, consumer);
	const struct sample *sample = seen->sample;
	vec_for_each(tid, &tracer->choices->hidden_threads)
		if (*tid == sample->tid || *tid == sample->pid)
			return NULL;
	if (!tracer->style.start_time && !tracer->choices->absolute_times)
		tracer->style.start_time = sample->time;

	if (seen->detail)
		return calls_made_call(tracer->calls, seen) ? on_call(tracer, seen, seen->detail) :
							      on_fate(tracer, seen, seen->detail);
	return tracer->calls && calls_include(tracer->calls, seen) ? NULL :
								     on_other_event(tracer, seen);
}

static struct error *on_side(struct consumer *consumer, const struct side_observation *seen)
{
	struct tracer *tracer = container_of(consumer, struct tracer, consumer);

	if (seen->side->type == PERF_RECORD_LOST)
		tracer->layout->lost(&tracer->style, seen->side->time, seen->side->lost.count);
	return NULL;
}

/** It keeps nothing of a line that it has printed. */
static struct error *on_forget(struct consumer *consumer, const struct binary_vec *binaries)
{
	return NULL;
}

struct error *tracer_run(struct tracer *tracer, struct source *source, struct calls_options pairing)
{
	tracer->consumer = (struct consumer){
		.sample = on_sample,
		.side = on_side,
		.forget = on_forget,
		.ignores_chains = !tracer->style.max_stack || !tracer->choices->shows_lines,
	};
	tracer->keeps_kernel_frames = pairing.keeps_kernel_frames;
	pairing.passes_halves = true;
	pairing.passes_fates = tracer->choices->shows_signals || tracer->choices->shows_exits;
	pairing.as_perf = tracer->style.arguments.as_perf;
	if (tracer->choices->shows_syscalls)
		TRY(calls_add_stage(source, &pairing, &tracer->calls));
	TRY(error_unless_stop(source_run(source, &tracer->consumer)));
	if (tracer->choices->shows_summary) {
		if (tracer->summary.is_full)
			notice(source->notices,
			       "threads after the first %d count only in the table for all",
			       SUMMARY_THREADS_MAX);
		call_summary_sort(&tracer->summary);
		tracer->layout->summary(&tracer->style, &tracer->summary);
	}
	return text_flush(tracer->style.out);
}

void tracer_deinit(struct tracer *tracer)
{

	call_summary_deinit(&tracer->summary);
	vec_deinit(&tracer->stack);
	text_deinit(&tracer->style.line);
}
