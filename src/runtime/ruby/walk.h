// Lists the frames of a Ruby thread. See runtime/peek/peek.h.
//
// A frame of Ruby code is listed by its instruction sequence. Naming also needs its method, so the
// key is the method's address, under a hash of the sequence. A C method is listed by itself.
#pragma once

#include "runtime/peek/walker.h"
#include "runtime/ruby/layouts.h"

#define RUBY_IN_C 0xffffffff // As a position.
#define RUBY_MOST_NESTED 32  // Of blocks.

enum { RUBY_HELD_FRAME, RUBY_HELD_END, RUBY_HELD_VM, RUBY_HELD_MAIN };

// In the first word of a frame's environment:
#define RUBY_KIND 0x7fff0001
#define RUBY_KIND_DUMMY 0x79990001
#define RUBY_KIND_C_METHOD 0x55550001
enum { RUBY_IS_OUTERMOST_SCOPE = 0x2, RUBY_ENDS_LOOP = 0x20, RUBY_HAS_NO_CODE = 0x80 };

// In the first word of an object:
#define RUBY_INTERNAL_TYPE 0xf01f
enum { RUBY_TYPE_SPECIALS = 0x201a, RUBY_TYPE_METHOD = 0x601a, RUBY_TYPE_ISEQ = 0x701a };

struct ruby_frame {
	__u64 pc, top, iseq, self, scope;
};

struct ruby_scope {
	__u64 method, outer, flags;
};

/** Or the special variables that stand in its place, and wrap it. */
struct ruby_method {
	__u64 flags, wrapped, definition, name, owner;
};

WALKER int ruby_is(struct peek *peek, __u64 object, __u32 type)
{
	return (peek_word(peek, object) & RUBY_INTERNAL_TYPE) == type;
}

WALKER __u64 ruby_iseq_hash(__u64 iseq, __u64 body, __u64 code)
{
	return peek_mix(peek_mix(iseq, body), code);
}

WALKER __u64 ruby_method_hash(__u64 address, const struct ruby_method *method)
{
	return peek_mix(peek_mix(address, method->definition), method->owner);
}

/** Into the scratch. Its address is that of its last member. */
WALKER const struct ruby_scope *ruby_read_scope(struct peek *peek, __u64 address)
{
	struct ruby_scope *scope = (void *)peek->scratch;

	if (!peek_read(peek, scope, sizeof(*scope),
		       address - sizeof(*scope) + sizeof(scope->flags)))
		*scope = (struct ruby_scope){};
	return scope;
}

/** From the scope of a block, which is in the scratch, out to that of its method. */
PEEK_STEP(ruby_next_scope)
{
	const struct ruby_scope *scope = (const void *)(*context)->scratch;

	ruby_read_scope(*context, scope->outer & ~(__u64)3);
	return scope->flags && !(scope->flags & RUBY_IS_OUTERMOST_SCOPE) ? GO_ON : STOP;
}

/** Of the @scope in the scratch. 0 if it is in none. */
WALKER __u64 ruby_method_of(struct peek *peek, const struct ruby_scope *scope,
			    struct ruby_method *method)
{
	if (!(scope->flags & RUBY_IS_OUTERMOST_SCOPE))
		PEEK_REPEAT(RUBY_MOST_NESTED, ruby_next_scope, peek);
	__u64 address = scope->method;
	int is_read = peek_read(peek, method, sizeof(*method), address);

	if (is_read && (method->flags & RUBY_INTERNAL_TYPE) == RUBY_TYPE_SPECIALS) {
		address = method->wrapped;
		is_read = peek_read(peek, method, sizeof(*method), address);
	}
	return is_read && (method->flags & RUBY_INTERNAL_TYPE) == RUBY_TYPE_METHOD ? address : 0;
}

WALKER int ruby_add_frame(struct peek *peek, const struct ruby_frame *frame)
{
	const struct ruby_scope *scope = ruby_read_scope(peek, frame->scope);
	__u64 flags = scope->flags;
	int is_c_method = (flags & RUBY_KIND) == RUBY_KIND_C_METHOD;
	if (!is_c_method &&
	    (flags & RUBY_HAS_NO_CODE || !frame->pc || (flags & RUBY_KIND) == RUBY_KIND_DUMMY))
		return 1;

	struct ruby_method method = {};
	__u64 address = ruby_method_of(peek, scope, &method), key, position = RUBY_IN_C;
	if (is_c_method) {
		key = ruby_method_hash(address, &method);
	} else {
		__u64 body = peek_word(peek, frame->iseq + RUBY_ISEQ_BODY);
		__u64 code = peek_word(peek, body + RUBY_BODY_CODE);
		key = address ^ ruby_iseq_hash(frame->iseq, body, code);
		address = code ? frame->iseq : 0;
		position = (frame->pc - code) / 8;
	}
	peek_is_new(peek, peek_mix(key, position)); // So that it is named at once.
	return peek_add(peek, PEEK_FRAME, address, key, position) &&
	       (is_c_method || !(flags & RUBY_ENDS_LOOP) || peek_add(peek, PEEK_ANCHOR, 0, 0, 0));
}

PEEK_STEP(ruby_next_frame)
{
	struct peek *peek = *context;
	__u64 at = peek->held[RUBY_HELD_FRAME];
	struct ruby_frame frame;

	if (at >= peek->held[RUBY_HELD_END])
		return STOP;
	if (!peek_read(peek, &frame, sizeof(frame), at)) {
		peek_add(peek, PEEK_CUT, 0, 0, 0);
		return STOP;
	}
	peek->held[RUBY_HELD_FRAME] = at + RUBY_AT(FRAME_SIZE);
	return ruby_add_frame(peek, &frame) ? GO_ON : STOP;
}

/** The list of threads also has a head, which is no thread. */
WALKER int ruby_is_own_thread(struct peek *peek, __u64 thread)
{
	if (peek_word(peek, thread + RUBY_THREAD_VM) != peek->held[RUBY_HELD_VM])
		return 0;
	if (RUBY_AT(THREAD_NATIVE))
		thread = peek_word(peek, thread + RUBY_AT(THREAD_NATIVE));
	peek->stack_end = peek_word(peek, thread + RUBY_AT(THREAD_PTHREAD));
	return peek_is_own_pthread(peek, peek->stack_end);
}

PEEK_STEP(ruby_next_thread)
{
	struct peek *peek = *context;
	if (!peek->thread || ruby_is_own_thread(peek, peek->thread))
		return STOP;
	peek->thread = peek_word(peek, peek->thread);
	if (peek->thread == peek->held[RUBY_HELD_MAIN])
		peek->thread = 0;
	return GO_ON;
}

WALKER void ruby_walk(struct peek *peek)
{
	struct {
		__u64 stack, words, frame;
	} running;

	peek->held[RUBY_HELD_VM] = peek_word(peek, peek->settings.root);
	if (!peek->held[RUBY_HELD_VM])
		return;
	if (!peek->thread || !ruby_is_own_thread(peek, peek->thread)) {
		peek->thread = peek->held[RUBY_HELD_MAIN] =
			peek_word(peek, peek->held[RUBY_HELD_VM] + RUBY_VM_MAIN_THREAD);
		PEEK_REPEAT(8192, ruby_next_thread, peek);
	}
	if (!peek->thread || !ruby_is_own_thread(peek, peek->thread)) {
		peek_add(peek, PEEK_CUT, 0, 0, 0); // It may be another ractor's.
		return;
	}
	if (!peek_read(peek, &running, sizeof(running),
		       peek_word(peek, peek->thread + RUBY_AT(THREAD_CONTEXT))) ||
	    !running.frame)
		return;
	peek->held[RUBY_HELD_FRAME] = running.frame;
	peek->held[RUBY_HELD_END] = running.stack + running.words * 8;
	PEEK_REPEAT(PEEK_ROOM / sizeof(struct peek_entry), ruby_next_frame, peek);
}
