#include <inttypes.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "analysis/brief/brief.h"
#include "analysis/wall/wall.h"
#include "base/clock.h"
#include "cmd/cli/observe.h"
#include "cmd/cli/signals.h"
#include "cmd/cli/target.h"
#include "cmd/record/top_options.h"
#include "profile/fill/rolling.h"
#include "source/dispatch.h"
#include "unwind/unwind.h"
#include "view/annotate/listing.h"

#define SHORTEST_DELAY 0.05
#define LONGEST_DELAY 86400
#define FIRST_REFRESH_NS (500 * NS_PER_MS)
#define ROWS_IN_A_PIPE 50

struct top {
	struct invocation *call;
	struct top_args *args;
	struct live *live;
	struct rolling rolling;
	struct sort_keys keys;
	struct live_state state;
	uint64_t ticks, ticks_a_refresh;
	uint64_t refreshed_ns, samples_then, kernel_samples_then;
	double kernel_percent;
	int resize_fd;

	struct browser *browser; // Or these:
	struct outline outline;
	struct annotator annotator;
	struct termios keyboard; // As it was.
	bool took_keyboard;
};

static void top_deinit(struct top *top)
{
	if (top->took_keyboard)
		tcsetattr(STDIN_FILENO, TCSANOW, &top->keyboard);
	browser_destroy(top->browser);
	outline_deinit(&top->outline);
	annotator_deinit(&top->annotator);
	rolling_deinit(&top->rolling);
}
DEFINE_SCOPED_VALUE(top);

/** Find the function of --sym-annotate. Its symbol stays NULL until it has samples. */
static struct error *find_annotated(struct top *top, struct spot_vec *spots,
				    struct hot_function *found)
{
	SCOPED(vec) struct hot_function_vec functions = {};
	if (!top->args->annotated)
		return NULL;
	TRY(spots_gather(&top->rolling.profile, NULL, spots));
	TRY(spots_functions(spots, 0, &functions));
	vec_for_each(function, &functions)
		if (!found->symbol && hot_function_is_called(function, top->args->annotated))
			*found = *function;
	return NULL;
}

static struct error *refresh_browser(struct top *top)
{
	SCOPED(vec) struct spot_vec spots = {};
	struct hot_function function = {};
	TRY(browser_refresh(top->browser));
	TRY(find_annotated(top, &spots, &function));
	if (!function.symbol)
		return NULL;
	top->args->annotated = NULL;
	return browser_try_annotate(top->browser, &function);
}

static void print_heading(const struct top *top, struct pen *pen)
{
	pen_printf(pen, STYLE_BOLD,
		   "   PerfTop: %7" PRIu64 " irqs/sec  kernel:%4.1f%%  lost: %" PRIu64 "  (%s)",
		   top->state.samples_a_second, top->kernel_percent, top->state.lost,
		   top->state.zeroing ? "zeroed" : "decaying");
	pen_end_line(pen);
}

/** A table for each event, or for each group. */
static struct error *print_tables(struct top *top, size_t most_lines, struct pen *pen)
{
	const struct profile *profile = &top->rolling.profile;
	struct outline *outline = &top->outline;
	for (uint32_t event = 0; event < profile->events.count; event++) {
		if (outline->options.group && profile->events.items[event].leader != event)
			continue;
		outline->event = event;
		TRY(outline_regroup(outline));
		pen_spaces(pen, 3);
		outline_write_summary(outline, pen);
		pen_end_line(pen);
		pen_repeat(pen, STYLE_PLAIN, "-", min(pen->limit, 79));
		pen_end_line(pen);
		outline_write(outline, (struct outline_part){ 0, most_lines, true }, pen);
	}
	return NULL;
}

static struct error *print_annotation(struct top *top, const struct hot_function *function,
				      const struct spot_vec *spots, struct pen *pen)
{
	SCOPED(annotation) struct annotation annotation = {};
	TRY(annotation_init(&annotation, &top->annotator, function->binary, function->symbol));
	TRY(annotation_weigh(&annotation, &top->rolling.profile, spots, 0,
			     top->outline.options.group));
	return listing_write_plain(&annotation, &top->annotator, pen);
}

static struct error *print_refresh(struct top *top)
{
	struct terminal *terminal = &top->call->terminal;
	struct pen pen = pen_on_text(&terminal->out, top->args->view.color,
				     terminal_columns(terminal));
	SCOPED(vec) struct spot_vec spots = {};
	struct hot_function function = {};
	struct winsize size = {};
	size_t most_lines = UINT32_MAX;

	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row &&
	    !top->args->view.rows.most_rows)
		most_lines = max((size.ws_row - 2) / (int)top->rolling.profile.events.count - 3, 1);
	text_add(&terminal->out, terminal->is_tty && screen_is_possible() ? "\033[H\033[2J" : "\n");
	print_heading(top, &pen);
	TRY(find_annotated(top, &spots, &function));
	TRY(function.symbol ? print_annotation(top, &function, &spots, &pen) :
			      print_tables(top, most_lines, &pen));
	return text_flush(&terminal->out);
}

static void take_readings(struct top *top)
{
	uint64_t now = monotonic_ns(), samples = top->rolling.samples - top->samples_then;
	top->state.lost = totals_lost(&top->live->source.totals);
	top->state.samples_a_second = samples * NS_PER_SECOND / (now - top->refreshed_ns + 1);
	top->kernel_percent = percent_of(top->rolling.kernel_samples - top->kernel_samples_then,
					 samples);
	top->refreshed_ns = now;
	top->samples_then = top->rolling.samples;
	top->kernel_samples_then = top->rolling.kernel_samples;
}

static struct error *refresh(struct top *top)
{
	take_readings(top);
	if (top->browser && browser_is_paused(top->browser))
		return rolling_skip(&top->rolling);
	TRY(rolling_advance(&top->rolling, top->state.zeroing));
	return top->browser ? refresh_browser(top) : print_refresh(top);
}

static struct error *on_tick(void *context)
{
	struct top *top = context;
	if (top->ticks++ % top->ticks_a_refresh)
		return NULL;
	TRY(live_flush(top->live));
	TRY(refresh(top));
	return top->browser ? browser_step(top->browser) : NULL;
}

static struct error *on_browser_input(void *context)
{
	struct top *top = context;
	signal_take(top->resize_fd);
	return browser_step(top->browser);
}

static struct error *on_plain_input(void *context)
{
	char key;
	return read(STDIN_FILENO, &key, 1) != 1 || key == 'q' ? error_stop() : NULL;
}

/** Let q quit without Enter, unless top runs in the background. */
static void take_keyboard(struct top *top)
{
	if (tcgetpgrp(STDIN_FILENO) != getpgrp() || !top->call->terminal.is_tty ||
	    tcgetattr(STDIN_FILENO, &top->keyboard))
		return;
	struct termios immediate = top->keyboard;
	immediate.c_lflag &= ~(ICANON | ECHO);
	top->took_keyboard = !tcsetattr(STDIN_FILENO, TCSANOW, &immediate);
}

static struct error *open_view(struct top *top)
{
	struct browser_options *view = &top->args->view;
	view->rows.profile = &top->rolling.profile;
	view->rows.keys = &top->keys;
	view->header = top->live->source.header;
	view->live = &top->state;
	if (top->args->interface == TOP_BROWSES && browser_is_possible()) {
		top->call->terminal.notices.progress = NULL;
		TRY(browser_create(view, &top->browser));
		return browser_step(top->browser);
	}
	top->annotator = (struct annotator){ view->annotate, view->rows.profile, view->header };
	top->outline = (struct outline){ view->rows, .all_unfolded = true };
	top->outline.options.branch_limit = view->rows.branch_limit ?: 0.5;
	if (!top->call->terminal.is_tty && !view->rows.most_rows)
		top->outline.options.most_rows = ROWS_IN_A_PIPE;
	take_keyboard(top);
	return NULL;
}

static struct error *watch(struct top *top)
{
	// The browser fills soon, however long the delay.
	uint64_t delay = (uint64_t)(top->args->delay * NS_PER_SECOND);
	top->ticks_a_refresh = top->browser ? (delay - 1) / FIRST_REFRESH_NS + 1 : 1;
	const struct live_watch watches[] = {

		{ top->browser ? top->resize_fd : -1, on_browser_input, top },
		{ top->browser ? browser_fd(top->browser) : -1, on_browser_input, top },
		{ top->took_keyboard ? STDIN_FILENO : -1, on_plain_input },
	};

	TRY(vec_append(&top->live->watches, watches, ARRAY_SIZE(watches)));
	top->live->ticker = (struct live_ticker){ on_tick, top, delay / top->ticks_a_refresh };
	top->refreshed_ns = monotonic_ns();
	TRY(source_run(&top->live->source, &top->rolling.consumer));
	return top->browser || top->ticks ? NULL : refresh(top);
}

static struct error *prepare_profile(struct top *top)
{
	struct top_args *args = top->args;
	struct rolling *rolling = &top->rolling;
	const struct header *header = top->live->source.header;

	rolling->hides_kernel = rolling->naming.no_kernel = args->hides_kernel;
	rolling->hides_user = args->hides_user;
	rolling->naming.inlines = stacks_are_unwound(header);
	rolling->naming.shows_addresses = top->call->persona->keeps_perfs_names;
	rolling->collect = (struct collect_options){
		.stacks = header_sample_types(header) & PERF_SAMPLE_CALLCHAIN,
		.max_stack = args->max_stack,
	};
	TRY(rolling_init(rolling, &top->live->source));
	TRY(sort_keys_parse(&top->keys, args->sort, &rolling->profile, &args->keys));
	sort_keys_require(&top->keys, &rolling->profile.field_mask, &rolling->naming);
	rolling->incoming.field_mask = rolling->profile.field_mask;
	return NULL;
}

static struct error *settle_choices(const struct invocation *call, struct top_args *args)
{
	struct sampling_options *sampling = &args->live.sampling;
	struct outline_options *rows = &args->view.rows;
	if (args->delay < SHORTEST_DELAY || args->delay > LONGEST_DELAY)
		return error_new(ERROR_USAGE, "the delay must be from %g to %d seconds",
				 SHORTEST_DELAY, LONGEST_DELAY);
	if (args->hides_kernel && args->hides_user)
		return error_new(ERROR_USAGE, "-K and -U leave nothing to show");
	if (sampling->frequency && sampling->period)
		return error_new(ERROR_USAGE, "give a frequency (-F) or a period (-c), not both");
	if (!args->children_given || sampling->stacks.mode == STACKS_NONE)
		rows->children = sampling->stacks.mode != STACKS_NONE;
	rows->lacks_callees = filter_options_choose_by_leaf(&args->live.filter);
	rows->children &= !rows->lacks_callees;
	if (!args->order_given)
		rows->callers = !rows->children;
	sampling->default_frequency = call->persona->frequency;
	args->live.one_group = rows->group;
	args->live.reads_command_lines = true;
	rows->group = rows->full_paths = true;
	sampling->sample_type |= PERF_SAMPLE_CPU;
	args->live.no_inherit |= args->target.tids.count && !args->target.pids.count;
	args->live.joins_core_kinds = true;
	args->live.binaries.offline = true; // A download would freeze the screen.
	args->live.binaries.no_kernel_symbols = args->hides_kernel;
	args->view.color = terminal_has_color(&call->terminal);
	return NULL;
}

static struct error *show_live(void *context, struct live *live)
{
	// A copy, so that all which borrows from the source ends before it does.
	SCOPED(top) struct top top = *(struct top *)context;

	top.live = live;
	TRY(prepare_profile(&top));
	TRY(open_view(&top));
	TRY(watch(&top));
	browser_destroy(TAKE(top.browser));
	totals_explain(&live->source.totals, live->source.notices);
	return NULL;
}

static void top_args_deinit(struct top_args *args)
{
	event_list_deinit(&args->events);
	target_deinit(&args->target);
}
DEFINE_SCOPED_VALUE(top_args);

static struct error *run_top(struct invocation *call)
{
	SCOPED(top_args)
	struct top_args args = {
		.live = { .events = &args.events, .target = &args.target, .excludes_self = true },
		.sort = "dso,symbol",
		.delay = 2,
	};
	SCOPED(fd) int resize_fd = -1;
	TRY(options_parse(call, &args));
	TRY(settle_choices(call, &args));
	TRY(signal_open(SIGWINCH, &resize_fd));
	struct brief_tasks brief;
	SCOPED(wall) struct wall wall = {};
	args.live.only_adds_up = true;
	if (call->persona->unwinds) {
		args.live.instruments[0] = args.target.cpus.count ? NULL :
								    wall_init_without_waits(&wall);
		args.live.instruments[1] = brief_tasks_init(&brief);
	}
	TRY(observe(call, &args.live, NULL, show_live,
		    &(struct top){ call, &args, .state.zeroing = args.zero,
				   .resize_fd = resize_fd }));
	call->exit_signal = 0; // A signal is how top is meant to end, under any name.
	return NULL;
}

const struct command cmd_top = {
	.name = "top",
	.summary = "Show the hottest functions, live",
	.usage = "[OPTIONS] [-p PID|-t TID|-u USER|-C CPUS]",
	.description =
		"Without a target it samples every CPU. At each refresh the weights so far lose an\n"
		"eighth. On a terminal it opens report's browser; press ? there for the keys.\n"
		"\n"
		"    sonde top -g -p 1234\n"
		"    sonde top --stdio -E 20 -K --sort comm,dso",
	.options = top_options,
	.run = run_top,
};
