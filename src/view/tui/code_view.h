// An annotated function on the screen.
#pragma once

#include "view/annotate/listing.h"
#include "view/tui/scroll.h"

struct code_view {
	struct annotation annotation;
	struct annotator *annotator; // Borrowed. Keys change its options.
	struct code_view *caller;    // The view to go back to, or NULL.
	struct u32_vec shown;	     // The annotation's lines that are listed.
	struct scroll scroll;
	enum label_style labels;
	bool hides_jump;
};

MUST_CHECK struct error *code_view_create(struct annotator *annotator, struct binary *binary,
					  const struct symbol *symbol, struct code_view **ret);
/** Accepts NULL. Leaves the caller's view. */
void code_view_destroy(struct code_view *view);
DEFINE_SCOPED(code_view);

/** After .no_source changed. */
MUST_CHECK struct error *code_view_relist(struct code_view *view);
const struct listing_line *code_view_current(const struct code_view *view);
void code_view_go_to(struct code_view *view, uint32_t line);
/** Go to the hottest instruction, or with a @step of 1 or -1 to the next cooler or hotter one. */
void code_view_go_to_heat(struct code_view *view, int step);
/** Go to the next line that holds @text, after the cursor and then from the top. */
bool code_view_find(struct code_view *view, const char *text, int step);

/** The heading and the lines, on @height rows. */
void code_view_draw(struct code_view *view, struct pen *pen, int height);
