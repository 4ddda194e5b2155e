#include "base/notice.h"

#include "base/text.h"

void notice_at(struct notices *notices, enum notice_level level, const char *format, ...)
{
	if (!notices_want(notices, level))
		return;
	SCOPED(text) struct text message = {};
	va_list args;
	va_start(args, format);
	text_vprintf(&message, format, args);
	va_end(args);
	notices->show(notices, level, text_string(&message));
}

void notice_error(struct notices *notices, enum notice_level level, struct error *err)
{
	if (err && err->hint)
		notice_at(notices, level, "%s; %s", err->message, err->hint);
	else if (err)
		notice_at(notices, level, "%s", err->message);
	error_destroy(err);
}
