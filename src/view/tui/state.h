// The browser's state, shared by browser.c and the two tables of keys.
#pragma once

#include "view/tui/browser.h"
#include "view/tui/code_view.h"
#include "view/tui/popup.h"

struct browser {
	struct screen *screen;
	struct live_state *live;
	struct outline outline;
	bool hides_headings;

	struct annotator annotator;
	struct spot_vec spots;
	struct code_view *code; // Lies over the outline, unless NULL.
	bool is_only_code;

	struct popup popup;
	struct prompt prompt;
	struct error *(*prompt_changed)(struct browser *browser, enum prompt_result result);
	char code_search[sizeof(((struct prompt *)0)->typed)];
	char message[512]; // On the last row, until the next key.
};

/** A table of them ends with a zeroed one. */
struct binding {
	enum key keys[3];
	struct error *(*act)(struct browser *browser, enum key key);
	const char *label, *help; // For the list of keys.
};

extern const struct binding row_bindings[], code_bindings[];

/** Zoom into the thread that a POPUP_THREADS gave @value for. */
MUST_CHECK struct error *choose_thread(struct browser *browser, uint32_t value);

void browser_say(struct browser *browser, const char *format, ...) PRINTF_LIKE(2, 3);
void browser_ask(struct browser *browser, const char *label,
		 struct error *(*changed)(struct browser *browser, enum prompt_result result));
/** Show the cause and the remedy of @problem in a popup. */
MUST_CHECK struct error *browser_explain(struct browser *browser, const char *title,
					 const struct error *problem);
/** Write @contents to a new file called @stem.N, and say so. */
void browser_save(struct browser *browser, const char *stem, struct text *contents);
