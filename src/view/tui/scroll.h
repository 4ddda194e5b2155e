// A cursor in a list, and the part of the list that is in sight. A zeroed one is at the start.
#pragma once

#include "view/tui/screen.h"

struct scroll {
	size_t cursor, top;
	size_t height; // As last given to scroll_fit().
	int shift;     // Columns hidden on the left.
};

/** Act on @key if it moves about a list of @count lines. */
bool scroll_key(struct scroll *scroll, size_t count, enum key key);
/** Bring the cursor into the list and into sight, on @height lines. */
void scroll_fit(struct scroll *scroll, size_t count, int height);
/** Move the cursor, and if it was out of sight put it in the middle. */
void scroll_jump(struct scroll *scroll, size_t line);
