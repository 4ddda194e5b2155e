// The stacks are sorted, so one pass finds the boxes: a frame's box closes at the first stack that
// does not share it.
#include <math.h>

#include "base/escape.h"
#include "profile/group/compare.h"
#include "view/flame/palette.h"

#define WIDTH 1200
#define MARGIN 10
#define ROW 17
#define HEADER_HEIGHT 52
#define FOOTER_HEIGHT 30
#define CHARACTER_WIDTH 6.65 // Of the 11-pixel monospace font.
#define THINNEST 0.3
#define UNCROPPED_ROWS 40
#define LIGHTEST_ROW_PERCENT 1.0

/** Everything to the left of some point. */
struct extent {
	struct weight new, old;
	uint64_t off_cpu;
};

struct svg_box {
	const struct flame_function *function;
	uint32_t depth;
	struct extent left, right;
};

struct picture {
	const struct flame *flame;
	struct extent total;
	double scale; // Pixels for each unit of weight.
	VEC(struct svg_box) boxes;
	uint32_t rows;
	uint64_t cropped; // The weight of the stacks that reach higher.
	struct text *out;
};

static const struct profile_event *event_drawn(const struct picture *picture)
{
	return &picture->flame->source.profile->events.items[picture->flame->source.event];
}

static void extend(struct extent *extent, const struct flame_tally *tally)
{
	weight_add(tally->side == FLAME_OLD ? &extent->old : &extent->new, tally->weight);
	if (tally->side == FLAME_OFF_CPU)
		extent->off_cpu += tally->weight.period;
}

static struct weight between(struct weight left, struct weight right)
{
	return (struct weight){ right.period - left.period, right.samples - left.samples,
				right.squares - left.squares };
}

static struct error *close_box(struct picture *picture, struct svg_box box, struct extent right)
{
	box.right = right;
	if ((double)(right.new.period - box.left.new.period) * picture->scale < THINNEST)
		return NULL;
	picture->rows = max(picture->rows, box.depth + 1);
	return vec_push(&picture->boxes, box);
}

static struct error *find_boxes(struct picture *picture)
{
	static const struct flame_function all = { "all", "", FLAME_COMMAND };
	const struct flame *flame = picture->flame;
	SCOPED(vec) VEC(struct svg_box) open = {};
	struct extent here = {};
	size_t next = 0;

	TRY(vec_push(&open, (struct svg_box){ &all }));
	for (uint32_t id = 0; id < flame->stacks.count; id++) {
		const struct flame_stack *stack = &flame->stacks.items[id];
		while (open.count > stack->shared + 1)
			TRY(close_box(picture, open.items[--open.count], here));
		for (uint32_t i = stack->shared; i < stack->depth; i++)
			TRY(vec_push(&open,
				     (struct svg_box){ &flame->functions.items[stack->sites[i]],
						       i + 1, here }));
		for (; next < flame->tallies.count && flame->tallies.items[next].stack == id;
		     next++)
			if (flame->tallies.items[next].event == flame->source.event)
				extend(&here, &flame->tallies.items[next]);
	}
	while (open.count)
		TRY(close_box(picture, open.items[--open.count], here));
	return NULL;
}

/** One rare, deep stack would make the picture mostly blank. */
static struct error *crop(struct picture *picture)
{
	SCOPED(vec) struct u64_vec weights = {};
	TRY(vec_resize(&weights, picture->rows));
	vec_for_each(box, &picture->boxes)
		weights.items[box->depth] += box->right.new.period - box->left.new.period;
	while (picture->rows > UNCROPPED_ROWS &&
	       percent_of(weights.items[picture->rows - 1], picture->total.new.period) <
		       LIGHTEST_ROW_PERCENT)
		picture->cropped = weights.items[--picture->rows];
	return NULL;
}

static struct hsl box_color(const struct picture *picture, const struct svg_box *box)
{
	struct weight new = between(box->left.new, box->right.new);
	struct weight old = between(box->left.old, box->right.old);
	const struct extent *total = &picture->total;
	if (picture->flame->source.old && box->function->kind != FLAME_TRUNCATED)
		return (event_drawn(picture)->counts_blocks ?
				heap_change_between(old, new) :
				change_between(old, total->old, new, total->new))
				       .significant ?
			       change_color(old.period, new.period) :
			       swatches[SWATCH_UNCHANGED].color;
	if (box->function->kind < FLAME_TRUNCATED &&
	    box->right.off_cpu - box->left.off_cpu > new.period / 2)
		return swatches[SWATCH_OFF_CPU].color;
	return function_color(box->function);
}

/** Many programs that show SVG do not know hsl(). */
static void write_fill(struct text *out, struct hsl color)
{
	static const int phases[] = { 0, 8, 4 };
	double lightness = color.lightness / 100.0;
	double chroma = color.saturation / 100.0 * fmin(lightness, 1 - lightness);
	text_add(out, " fill=\"#");
	for (size_t i = 0; i < ARRAY_SIZE(phases); i++) {
		double k = fmod(phases[i] + color.hue / 30.0, 12);
		double value = lightness - chroma * fmax(-1, fmin(fmin(k - 3, 9 - k), 1));
		text_printf(out, "%02lx", lround(value * 255));
	}
	text_char(out, '"');
}

static void write_amount(const struct picture *picture, uint64_t weight)
{
	const struct flame *flame = picture->flame;
	text_printf(picture->out, "%.15g ", (double)weight / (double)flame->source.scale);
	text_xml(picture->out, flame_unit(flame, flame->source.event));
}

static void write_label(struct text *out, const char *name, size_t room)
{
	SCOPED(text) struct text label = {};
	text_name(&label, name);
	const char *shown = text_string(&label);
	bool is_cut = label.length > room;
	if (is_cut) {
		for (label.length = room - 1; (shown[label.length] & 0xc0) == 0x80;)
			label.length--;
	}
	text_xml(out, text_string(&label));
	text_add(out, is_cut ? "…" : "");
}

static void write_box(const struct picture *picture, const struct svg_box *box)
{
	struct text *out = picture->out;
	uint64_t weight = box->right.new.period - box->left.new.period;
	double x = MARGIN + (double)box->left.new.period * picture->scale;
	double width = (double)weight * picture->scale;
	uint32_t y = HEADER_HEIGHT + (picture->rows - 1 - box->depth) * ROW;

	text_add(out, "<g><title>");
	text_xml(out, box->function->name);
	text_add(out, " (");
	write_amount(picture, weight);
	text_printf(out, ", %.2f%%", percent_of(weight, picture->total.new.period));
	if (picture->flame->source.old) {
		text_add(out, "; was ");
		write_amount(picture, box->right.old.period - box->left.old.period);
	}
	text_printf(out, ")</title><rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\"", x, y,
		    width > 3 ? width - 1 : width, ROW - 1);
	write_fill(out, box_color(picture, box));
	text_add(out, "/>");
	if (width > 4 * CHARACTER_WIDTH) {
		text_printf(out, "<text x=\"%.1f\" y=\"%u\">", x + 3, y + 12);
		write_label(out, box->function->name, (size_t)((width - 6) / CHARACTER_WIDTH));
		text_add(out, "</text>");
	}
	text_add(out, "</g>\n");
}

static void write_heading(const struct picture *picture)
{
	const struct flame *flame = picture->flame;
	struct text *out = picture->out;
	text_printf(out, "<text x=\"%d\" y=\"22\" font-size=\"15\" font-weight=\"bold\">", MARGIN);
	write_label(out, flame->source.title, 125);
	text_printf(out, "</text>\n<text x=\"%d\" y=\"40\" fill=\"#636c76\">", MARGIN);
	text_xml(out, event_drawn(picture)->name);
	text_add(out, ": ");
	write_amount(picture, picture->total.new.period);
	text_add(out, event_drawn(picture)->is_estimate ? ", estimated by sampling" : "");
	if (picture->cropped)
		text_printf(out, ". The deepest %.2f%% of stacks go on above the picture",
			    percent_of(picture->cropped, picture->total.new.period));
	text_printf(out, ". %s</text>\n", flame->warning);
}

static void write_legend(const struct picture *picture, unsigned y)
{
	uint32_t used = picture->total.off_cpu ? 1 << SWATCH_OFF_CPU : 0;
	vec_for_each(box, &picture->boxes)
		used |= 1 << box->function->kind;
	if (picture->flame->source.old)
		used = 1 << SWATCH_MORE | 1 << SWATCH_LESS | 1 << SWATCH_UNCHANGED;
	double x = MARGIN;
	for (int id = 0; id < SWATCH_COUNT; id++) {
		if (!(used & 1 << id) || id == FLAME_COMMAND)
			continue;
		text_printf(picture->out, "<rect x=\"%.0f\" y=\"%u\" width=\"10\" height=\"10\"", x,
			    y);
		write_fill(picture->out, swatches[id].color);
		text_printf(picture->out, "/><text x=\"%.0f\" y=\"%u\">%s</text>\n", x + 14, y + 9,
			    swatches[id].name);
		x += 30 + CHARACTER_WIDTH * (double)strlen(swatches[id].name);
	}
}

static void write_picture(const struct picture *picture)
{
	unsigned height = HEADER_HEIGHT + picture->rows * ROW + FOOTER_HEIGHT;
	text_printf(picture->out,
		    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		    "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
		    "viewBox=\"0 0 %d %u\" font-family=\"monospace\" font-size=\"11\" "
		    "fill=\"#16191d\">\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
		    WIDTH, height, WIDTH, height);
	write_heading(picture);
	vec_for_each(box, &picture->boxes)
		if (box->depth < picture->rows)
			write_box(picture, box);
	write_legend(picture, height - FOOTER_HEIGHT + 10);
	text_add(picture->out, "</svg>\n");
}

struct error *flame_write_svg(const struct flame *flame, struct text *out)
{
	struct picture picture = { flame, .out = out };
	vec_for_each(tally, &flame->tallies)
		if (tally->event == flame->source.event)
			extend(&picture.total, tally);
	picture.scale = (WIDTH - 2 * MARGIN) / (double)max(picture.total.new.period, UINT64_C(1));

	struct error *err = find_boxes(&picture) ?: crop(&picture);
	if (!err)
		write_picture(&picture);
	vec_deinit(&picture.boxes);
	return err;
}
