#include "view/tui/scroll.h"

#define SHIFT_STEP 16

bool scroll_key(struct scroll *scroll, size_t count, enum key key)
{
	size_t last = count ? count - 1 : 0, page = max(scroll->height, (size_t)1);
	switch ((int)key) {
	case PRESSED_UP:
		scroll->cursor -= scroll->cursor > 0;
		return true;
	case PRESSED_DOWN:
		scroll->cursor += scroll->cursor < last;
		return true;
	case PRESSED_PAGE_UP:
		scroll->cursor -= min(scroll->cursor, page);
		scroll->top -= min(scroll->top, page);
		return true;
	case PRESSED_PAGE_DOWN:
	case ' ':
		scroll->cursor = min(scroll->cursor + page, last);
		scroll->top += page;
		return true;
	case PRESSED_HOME:
		scroll->cursor = 0;
		return true;
	case PRESSED_END:
		scroll->cursor = last;
		return true;
	case '[':
		scroll->shift = max(scroll->shift - SHIFT_STEP, 0);
		return true;
	case ']':
		scroll->shift += SHIFT_STEP;
		return true;
	default:
		return false;
	}
}

void scroll_fit(struct scroll *scroll, size_t count, int height)
{
	scroll->height = max(height, 1);
	scroll->cursor = min(scroll->cursor, count ? count - 1 : 0);
	scroll->top = min(scroll->top, count - min(count, scroll->height));
	scroll->top = min(scroll->top, scroll->cursor);
	if (scroll->cursor >= scroll->top + scroll->height)
		scroll->top = scroll->cursor + 1 - scroll->height;
}

void scroll_jump(struct scroll *scroll, size_t line)
{
	scroll->cursor = line;
	if (line < scroll->top || line >= scroll->top + scroll->height)
		scroll->top = line - min(line, scroll->height / 2);
}
