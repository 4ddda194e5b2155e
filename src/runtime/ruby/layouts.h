// Where each version of Ruby keeps what sonde reads, on 64-bit Linux.
#pragma once

/** In an interpreter's settings. Those that a version lacks are 0. */
enum ruby_member {
	RUBY_THREAD_CONTEXT,
	RUBY_THREAD_NATIVE, // A pointer to a part of its own, which then has the next member.
	RUBY_THREAD_PTHREAD,
	RUBY_FRAME_SIZE,
	RUBY_BODY_LINES,
	RUBY_CLASS_PATH, // Before 3.3, this and the next are among the class's instance variables.
	RUBY_CLASS_ATTACHED,
	RUBY_SINGLETON_FLAG,
	RUBY_SYMBOLS, // The distance from the root to the table of symbols, or to where the search
		      // starts.
	RUBY_SYMBOLS_RANGE,
	RUBY_MEMBERS
};

#define RUBY_AT(member) (peek->settings.at[RUBY_##member])
#define RUBY_MINOR (peek->settings.version)

// These are the same from 3.1 to 3.4.
enum { RUBY_VM_MAIN_THREAD = 40, RUBY_THREAD_VM = 32, RUBY_ISEQ_BODY = 16, RUBY_BODY_CODE = 8 };
