// Writes styled text along a line, of the screen or of a text, and cuts it at a limit. Whatever it
// is given stays text: control characters and invalid UTF-8 are shown as \xNN.
#pragma once

#include <limits.h>

#include "view/tui/screen.h"

struct pen {
	struct screen *screen; // Either this and .row,
	int row;
	struct text *text; // or this.
	bool color;	   // Whether the text gets escape sequences.

	int column;	     // On the screen, whatever lies left of column 0 is not drawn.
	int limit;	     // The first column that is not drawn.
	enum style override; // Unless STYLE_PLAIN, it replaces every other.
};

static inline struct pen pen_on_screen(struct screen *screen, int row, enum style override)
{
	return (struct pen){ screen, row, .limit = screen_width(screen), .override = override };
}

/** @width is 0 for no limit. */
static inline struct pen pen_on_text(struct text *text, bool color, int width)
{
	return (struct pen){ .text = text, .color = color, .limit = width ?: INT_MAX };
}

/** The columns that pen_write() would take. */
int string_width(const char *string);

void pen_write(struct pen *pen, enum style style, const char *string);
/** The same, but a tab is a space. */
void pen_write_source(struct pen *pen, enum style style, const char *string);
/** For numbers and short phrases. */
void pen_printf(struct pen *pen, enum style style, const char *format, ...) PRINTF_LIKE(3, 4);
/** In at most @width columns, ending in an ellipsis if it is cut. */
void pen_write_within(struct pen *pen, enum style style, const char *string, int width);
/** @string is one of sonde's own. */
void pen_repeat(struct pen *pen, enum style style, const char *string, int count);
void pen_spaces(struct pen *pen, int count);
/** A real tab. Only for a text. */
void pen_tab(struct pen *pen);
/** On the screen, fill the rest of the row with the overriding style. Then go to the next line. */
void pen_end_line(struct pen *pen);

/** perf's thresholds for red and green. */
static inline enum style heat_style(double percent)
{
	return percent >= 5 ? STYLE_HOT : percent >= 0.5 ? STYLE_WARM : STYLE_PLAIN;
}
