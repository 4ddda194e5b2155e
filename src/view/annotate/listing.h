// An annotation as text, in perf's two layouts.
#pragma once

#include "view/annotate/annotation.h"
#include "view/tui/pen.h"

/** The layout of --stdio: "PERCENT : ADDRESS: INSTRUCTION". */
MUST_CHECK struct error *listing_write_plain(const struct annotation *annotation,
					     const struct annotator *annotator, struct pen *pen);
/** The layout of --stdio2, with labels and jump arrows. */
MUST_CHECK struct error *listing_write_compact(const struct annotation *annotation,
					       const struct annotator *annotator, struct pen *pen);

// The parts of the compact layout, for the browser.

enum label_style { LABEL_TARGETS, LABEL_OFFSETS, LABEL_ADDRESSES, LABEL_STYLE_COUNT };

struct line_layout {
	const struct annotation_options *options;
	enum label_style labels;
	const char *gutter; // Two columns before the instruction, or NULL.
};

/** The events, what the weights add up to, and what the percentages are of. */
void listing_write_summary(const struct annotation *annotation, const struct annotator *annotator,
			   struct pen *pen);
void listing_write_headings(const struct annotation *annotation,
			    const struct annotation_options *options, struct pen *pen);
void listing_write_line(const struct annotation *annotation, size_t index,
			const struct line_layout *layout, struct pen *pen);
