// What the keys do in an annotated function.
#include <stdio.h>

#include "view/tui/state.h"

static struct error *go_back(struct browser *browser, enum key key)
{
	SCOPED(code_view) struct code_view *left = browser->code;
	browser->code = left->caller;
	if (browser->code)
		return code_view_relist(browser->code);
	return browser->is_only_code ? error_stop() : NULL;
}

static struct error *follow(struct browser *browser, enum key key)
{
	struct code_view *view = browser->code;
	const struct listing_line *line = code_view_current(view);
	struct hot_function callee;
	if (line->kind != LINE_INSTRUCTION)
		return NULL;
	if (line->target_line != NO_LINE)
		code_view_go_to(view, line->target_line);
	else if (line->instruction.kind == INSTRUCTION_RETURN && view->caller)
		return go_back(browser, key);
	else if (annotation_callee(&view->annotation, &browser->annotator, line, &callee))
		return browser_try_annotate(browser, &callee);
	else
		browser_say(browser, "Only a jump or a call to a known place can be followed.");
	return NULL;
}

static struct error *go_to_heat(struct browser *browser, enum key key)
{
	code_view_go_to_heat(browser->code, key == PRESSED_TAB	    ? 1 :
					    key == PRESSED_BACK_TAB ? -1 :
								      0);
	return NULL;
}

static struct error *find_again(struct browser *browser, enum key key)
{
	if (!code_view_find(browser->code, browser->code_search, key == 'N' ? -1 : 1))
		browser_say(browser, "Not found: %s", browser->code_search);
	return NULL;
}

static struct error *search_changed(struct browser *browser, enum prompt_result result)
{
	if (result != PROMPT_ACCEPTED)
		return NULL;
	memcpy(browser->code_search, browser->prompt.typed, sizeof(browser->code_search));
	return find_again(browser, 'n');
}

static struct error *search(struct browser *browser, enum key key)
{
	browser_ask(browser, "Search: ", search_changed);
	return NULL;
}

static struct error *toggle_source(struct browser *browser, enum key key)
{
	browser->annotator.options.no_source ^= true;
	return code_view_relist(browser->code);
}

static struct error *change_numbers(struct browser *browser, enum key key)
{
	struct annotation_options *options = &browser->annotator.options;
	if (key == 't')
		options->shown = (options->shown + 1) % (SHOW_SAMPLES + 1);
	else
		options->percent_type ^= key == 'p' ? PERCENT_IS_GLOBAL : PERCENT_OF_HITS;
	return NULL;
}

static struct error *change_labels(struct browser *browser, enum key key)
{
	enum label_style wanted = key == 'o' ? LABEL_ADDRESSES : LABEL_OFFSETS;
	browser->code->labels = browser->code->labels == wanted ? LABEL_TARGETS : wanted;
	return NULL;
}

static struct error *toggle_detail(struct browser *browser, enum key key)
{
	browser->code->hides_jump ^= key == 'j';
	browser->annotator.options.raw ^= key == 'r';
	browser->annotator.options.hot_lines ^= key == 'k';
	return NULL;
}

static struct error *show_place(struct browser *browser, enum key key)
{
	const struct listing_line *line = code_view_current(browser->code);
	if (line->file)
		browser_say(browser, "%s:%u", line->file, line->number);
	else
		browser_say(browser, "This line has no known place in the source.");
	return NULL;
}

static struct error *explain_source(struct browser *browser, enum key key)
{
	const struct error *caveat = browser->code->annotation.caveat;
	if (caveat)
		return browser_explain(browser, "Source", caveat);
	browser_say(browser, "All of the source was found.");
	return NULL;
}

static struct error *save(struct browser *browser, enum key key)
{
	SCOPED(text) struct text text = {};
	struct pen pen = pen_on_text(&text, false, 0);
	TRY(listing_write_compact(&browser->code->annotation, &browser->annotator, &pen));
	browser_save(browser, "perf.annotation", &text);
	return NULL;
}

// clang-format off
const struct binding code_bindings[] = {
	{ { PRESSED_ENTER, PRESSED_RIGHT }, follow, "Enter →", "Follow this jump or call" },
	{ { 'H' }, go_to_heat, "H", "Go to the hottest instruction" },
	{ { PRESSED_TAB, PRESSED_BACK_TAB }, go_to_heat, "Tab",
	  "Go to the next hottest; with Shift, back" },
	{ { '/' }, search, "/", "Search" },
	{ { 'n', 'N' }, find_again, "n N", "Go to the next or the previous match" },
	{ { 's' }, toggle_source, "s", "Toggle the source" },
	{ { 'l' }, show_place, "l", "Show this line's file in full" },
	{ { 'i' }, explain_source, "i", "Say why source is missing or in doubt" },
	{ { 't' }, change_numbers, "t", "Show percentages, periods or samples" },
	{ { 'p', 'b' }, change_numbers, "p b",
	  "Percent of the function or of all; of period or of hits" },
	{ { 'o', 'O' }, change_labels, "o O", "Toggle addresses or offsets" },
	{ { 'j', 'r', 'k' }, toggle_detail, "j r k",
	  "Toggle the jump's arrow, raw bytes, places of hot lines" },
	{ { 'P' }, save, "P", "Save the listing to perf.annotation.N" },
	{ { 'q', PRESSED_ESCAPE, PRESSED_LEFT }, go_back, "q Esc ←", "Go back" },
	{},
};
// clang-format on
