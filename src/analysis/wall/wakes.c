#include "analysis/wall/wakes.h"

#include <errno.h>

#include "capture/bpf/follow.h"

#define PLAIN_EVENT "sonde_wake"
#define STACK_EVENT "sonde_waker"

#if HAVE_BPF
#include "wakes.bpf.h"

_Static_assert(WAKE_CALLS == SYSCALL_NUMBERS, "");

static bool load(struct wakes *wakes, struct live *live, bool walks)
{
	struct wakes_bpf *bpf = wakes->bpf = wakes_bpf__open();

	if (bpf && (!walks || kernel_stacks_share(live, bpf->obj)) &&
	    !bpf_program__set_autoload(
		    walks ? bpf->progs.on_waking : bpf->progs.on_waking_with_walks, false) &&
	    !wakes_bpf__load(bpf))
		return true;
	int refusal = errno;
	wakes_deinit(wakes);
	errno = refusal;
	return false;
}

struct error *wakes_load(struct wakes *wakes, struct live *live, const struct syscall_table *calls)
{
	if (!calls->layout.number_word)
		return error_new(ERROR_UNSUPPORTED, "this architecture's system calls are unknown");
	bpf_silence();
	if (!load(wakes, live, true) && !load(wakes, live, false))
		return bpf_refusal("5.15 with BTF,");

	struct wake_settings *settings = &wakes->bpf->bss->settings;
	settings->number_word = calls->layout.number_word;
	settings->argument_word = calls->layout.argument_words[0][0];
	for (int number = 0; number < SYSCALL_NUMBERS; number++)
		settings->takes_descriptor[number] = calls->by_number[number] &&
						     calls->by_number[number]->arguments[0].kind ==
							     ARGUMENT_FD;
	return NULL;
}

struct error *wakes_attach(struct wakes *wakes, const struct live *live)
{
	const struct capture *capture = live->sampler.capture;

	vec_for_each(event, &live->source.header->events) {
		if (!strcmp((*event)->name, PLAIN_EVENT))
			wakes->plain = *event;
		if (!strcmp((*event)->name, STACK_EVENT))
			wakes->with_stack = *event;
	}
	TRY(connect_bpf_output(capture, PLAIN_EVENT, wakes->bpf->maps.plain));
	TRY(connect_bpf_output(capture, STACK_EVENT, wakes->bpf->maps.with_stack));
	wakes->bpf->bss->settings.stack_event = wakes->with_stack->index;
	TRY(BPF_FOLLOW(wakes->bpf, capture));
	TRY(BPF_ATTACH(wakes->bpf, on_switch));
	return bpf_program__autoload(wakes->bpf->progs.on_waking) ?
		       BPF_ATTACH(wakes->bpf, on_waking) :
		       BPF_ATTACH(wakes->bpf, on_waking_with_walks);
}

void wakes_deinit(struct wakes *wakes)
{
	wakes_bpf__destroy(TAKE(wakes->bpf));
}
#else
struct error *wakes_load(struct wakes *wakes, struct live *live, const struct syscall_table *calls)
{
	return bpf_not_built();
}

struct error *wakes_attach(struct wakes *wakes, const struct live *live)
{
	return bpf_not_built();
}

void wakes_deinit(struct wakes *wakes)
{
}
#endif

static struct error *add_private(struct event_list *events, const char *text)
{
	TRY(event_list_parse(events, text));
	vec_last(events)->is_private = true;
	vec_last(events)->terms.no_branches = true;
	vec_last(events)->attr.exclude_callchain_kernel = 1;
	return NULL;
}

struct error *wakes_add_events(struct live *live)
{
	struct event_list *events = live->options.events;

	TRY(add_private(events, "bpf-output/period=1,name=" PLAIN_EVENT ",call-graph=no/"));
	TRY(add_private(events, "bpf-output/period=1,name=" STACK_EVENT "/"));
	if (live->options.sampling.stacks.mode >= STACKS_DWARF)
		vec_last(events)->terms.call_graph = "auto";
	return NULL;
}

bool wake_decode(const struct sample *sample, struct wake_report *report)
{
	struct wake *wake = &report->wake;

	if (sample->raw_size < sizeof(*wake))
		return false;
	memcpy(wake, sample->raw, sizeof(*wake));
	if (sample->raw_size < sizeof(*wake) + wake->stack_size + wake->path_size)
		return false;
	const char *rest = (const char *)sample->raw + sizeof(*wake);
	report->kernel_stack = (const void *)rest;
	report->kernel_depth = wake->stack_size / sizeof(uint64_t);
	report->path_names = rest + wake->stack_size;
	return true;
}

void wake_path(const struct wake_report *report, struct text *path)
{
	const char *names = report->path_names, *end = names + report->wake.path_size;

	if (names != end && !(report->wake.flags & WAKE_WHOLE_PATH))
		text_add(path, "...");
	while (end > names) {
		const char *before = memrchr(names, '\0', end - names - 1);
		const char *name = before ? before + 1 : names;

		text_char(path, '/');
		text_bytes(path, name, end - name - 1);
		end = name;
	}
}
