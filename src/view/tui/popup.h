// What lies over a view and takes its keys: a box of text or choices, or a line being typed.
#pragma once

#include "base/containers/arena.h"
#include "base/containers/vec.h"
#include "view/tui/pen.h"
#include "view/tui/scroll.h"

struct popup_item {
	const char *keys; // In a column before the text; may be NULL.
	const char *text;
	uint32_t value;
};

/** A zeroed one is closed. */
struct popup {
	enum popup_kind { POPUP_CLOSED, POPUP_TEXT, POPUP_ACTIONS, POPUP_THREADS } kind;
	const char *title;
	VEC(struct popup_item) items;
	struct scroll scroll;
	struct arena arena;
};

/** These copy their strings. */
MUST_CHECK struct error *popup_open(struct popup *popup, enum popup_kind kind, const char *title);
MUST_CHECK struct error *popup_add(struct popup *popup, const char *keys, const char *text,
				   uint32_t value);
/** Add @text in lines of about @width columns. */
MUST_CHECK struct error *popup_add_wrapped(struct popup *popup, const char *text, int width);
void popup_close(struct popup *popup);

/** Returns whether an item was chosen, with its *@value. A choice or a refusal closes the popup. */
bool popup_key(struct popup *popup, enum key key, uint32_t *value);
void popup_draw(struct popup *popup, struct screen *screen);

/** A zeroed one is closed. */
struct prompt {
	const char *label; // NULL when closed.
	char typed[256];
};

enum prompt_result { PROMPT_EDITED, PROMPT_ACCEPTED, PROMPT_CANCELLED };

/** Unless the text was only edited, this closes the prompt. The text stays. */
enum prompt_result prompt_key(struct prompt *prompt, enum key key);
void prompt_draw(const struct prompt *prompt, struct pen *pen);
