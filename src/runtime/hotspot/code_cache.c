// From an address in HotSpot's code cache to the stub or the methods that it was compiled from.
#include "base/containers/vec.h"
#include "base/file.h"
#include "runtime/hotspot/jvm.h"

#define FREE_SEGMENT 0xff
#define MOST_HOPS 65536
#define MOST_PLACES (1 << 18)
#define MOST_STUBS 4096
#define LARGEST_FRAME (1 << 20)

/** The scope of the instructions that end at .offset. */
struct jvm_place {
	int32_t offset, scope, objects, flags;
};

struct jvm_blob {
	struct witness witness;
	enum jvm_blob_kind kind;
	uint64_t code, end;
	uint32_t frame_size;
	char name[64];

	// Of a method:
	uint64_t method, entry, deoptimizer, scopes, metadata;
	int32_t original_pc;
	size_t place_count;
	struct jvm_place places[];
};

/** 0 if none is in use there. */
static uint64_t block_at(const struct jvm *jvm, uint64_t pc)
{
	const struct jvm_heap *heap = jvm->heaps;
	uint8_t back;

	while (pc - heap->start >= heap->end - heap->start)
		if (++heap == jvm->heaps + JVM_MOST_HEAPS)
			return 0;
	uint64_t segment = (pc - heap->start) >> heap->segment_bits;
	for (int hop = 0; hop < MOST_HOPS; hop++, segment -= back) {
		if (!interpreter_read(jvm->process, &back, 1, heap->segments + segment) ||
		    back == FREE_SEGMENT || back > segment)
			return 0;
		uint64_t block = heap->start + (segment << heap->segment_bits);
		if (!back)
			return interpreter_number(jvm->process, block + JVM_AT(BLOCK_USED), 1) ?
				       block :
				       0;
	}
	return 0;
}

/** A member that is a pointer in older versions, and an offset from @base in newer ones. */
static uint64_t read_pointer(const struct jvm *jvm, uint64_t member, uint64_t base,
			     size_t offset_size)
{
	return JVM_AT(NMETHOD_IMMUTABLE) ?
		       base + interpreter_number(jvm->process, member, offset_size) :
		       jvm_word(jvm, member);
}

static uint64_t metadata_of(const struct jvm *jvm, uint64_t at)
{
	if (JVM_AT(BLOB_MUTABLE))
		return jvm_word(jvm, at + JVM_AT(BLOB_MUTABLE)) +
		       jvm_int(jvm, at + JVM_AT(BLOB_RELOCATIONS));
	if (JVM_AT(NMETHOD_IMMUTABLE))
		return at + jvm_int(jvm, at + JVM_AT(BLOB_DATA)) +
		       jvm_short(jvm, at + JVM_AT(NMETHOD_METADATA));
	return at + jvm_int(jvm, at + JVM_AT(NMETHOD_METADATA));
}

static struct jvm_blob *read_compiled(struct jvm *jvm, uint64_t at, struct jvm_blob head)
{
	bool is_split = JVM_AT(NMETHOD_IMMUTABLE);
	uint64_t data = is_split ? jvm_word(jvm, at + JVM_AT(NMETHOD_IMMUTABLE)) : at;
	uint32_t first = jvm_int(jvm, at + JVM_AT(NMETHOD_PCS));
	uint32_t end = jvm_int(jvm,
			       at + (is_split ? JVM_AT(NMETHOD_SCOPES) : JVM_AT(NMETHOD_PCS_END)));

	head.kind = JVM_BLOB_METHOD;
	head.witness = witness_take(jvm->process, at + JVM_AT(NMETHOD_ID), sizeof(uint32_t));
	head.method = jvm_word(jvm, at + JVM_AT(NMETHOD_METHOD));
	head.entry = read_pointer(jvm, at + JVM_AT(NMETHOD_ENTRY), head.code, sizeof(uint16_t));
	head.deoptimizer = read_pointer(jvm, at + JVM_AT(NMETHOD_DEOPTIMIZER), at,
					sizeof(uint32_t));
	head.scopes = read_pointer(jvm, at + JVM_AT(NMETHOD_SCOPES), data, sizeof(uint32_t));
	head.metadata = metadata_of(jvm, at);
	head.original_pc = (int32_t)jvm_int(jvm, at + JVM_AT(NMETHOD_ORIGINAL_PC));
	head.place_count = (end - first) / sizeof(struct jvm_place);

	size_t size = head.place_count * sizeof(struct jvm_place);
	struct jvm_blob *blob = head.place_count < MOST_PLACES ?
					findings_alloc(jvm->found, sizeof(head) + size) :
					NULL;
	if (!blob)
		return NULL;
	*blob = head;
	return interpreter_read(jvm->process, blob->places, size, data + first) ? blob : NULL;
}

static struct jvm_blob *read_blob(struct jvm *jvm, uint64_t at)
{
	struct jvm_blob head = {
		witness_take(jvm->process, at + JVM_AT(BLOB_NAME), sizeof(uint64_t)),
		JVM_BLOB_STUB,
		read_pointer(jvm, at + JVM_AT(BLOB_CODE), at, sizeof(uint32_t)),
		at + jvm_int(jvm, at + JVM_AT(BLOB_SIZE)),
	}, *blob;
	uint32_t words = jvm_int(jvm, at + JVM_AT(BLOB_FRAME_WORDS));
	const char *name = jvm_string(jvm->process, head.witness.value, head.name,
				      sizeof(head.name));

	head.frame_size = words < LARGEST_FRAME ? words * sizeof(uint64_t) : 0;
	if (ends_with(name, "nmethod"))
		return read_compiled(jvm, at, head);
	if (starts_with(name, "I2C"))
		head.kind = JVM_BLOB_ADAPTER;
	else if (starts_with(name, "vtable") || starts_with(name, "InlineCache") ||
		 starts_with(name, "MethodHandles"))
		head.kind = JVM_BLOB_DISPATCH;
	return *name && (blob = findings_alloc(jvm->found, sizeof(head))) ?
		       memcpy(blob, &head, sizeof(head)) :
		       NULL;
}

static struct jvm_blob *blob_at(struct jvm *jvm, uint64_t pc)
{
	uint64_t block = block_at(jvm, pc);
	struct jvm_blob *blob = findings_get(jvm->found, JVM_BLOBS, block);

	if (block && !(blob && witness_holds(jvm->process, &blob->witness)) &&
	    (blob = read_blob(jvm, block + JVM_AT(BLOCK_SIZE))))
		findings_add(jvm->found, JVM_BLOBS, block, blob);
	return blob && pc >= blob->code && pc < blob->end ? blob : NULL;
}

/** Many stubs share a blob. Their list is known only by a symbol, which may have been stripped. */
static uint64_t stub_frame(const struct jvm *jvm, const struct jvm_blob *blob, uint64_t pc)
{
	const struct peek_settings *settings = &jvm->process->settings;
	int32_t list = (int32_t)settings->at[JVM_AT_STUB_LIST];
	struct {
		uint64_t next, group, name, start, end;
	} stub = { list ? jvm_word(jvm, settings->root + list) : 0 };

	char name[sizeof(blob->name)];

	for (int i = 0; i < MOST_STUBS && starts_with(blob->name, "StubRoutines") &&
			interpreter_read(jvm->process, &stub, sizeof(stub), stub.next);
	     i++) {
		if (pc >= stub.start && pc < stub.end && stub.start >= blob->code)
			return interpreter_plain_frame(jvm->process,
						       jvm_string(jvm->process, stub.name, name,
								  sizeof(name)));
	}
	return interpreter_plain_frame(jvm->process, blob->name);
}

/** 0 if no instructions from @pc on have one. */
static uint32_t scope_at(const struct jvm_blob *blob, uint64_t pc)
{
	size_t next = count_at_most(blob->places, blob->place_count, offset,
				    (int32_t)(pc - blob->code));
	while (next < blob->place_count && !blob->places[next].scope)
		next++;
	return next < blob->place_count ? blob->places[next].scope : 0;
}

static void tell_of_safepoints(struct jvm *jvm)
{
	if (!jvm->has_looked_at_flag &&
	    !jvm_flag_is_on(&jvm->layout, jvm->process, "DebugNonSafepoints"))
		notice(jvm->process->notices,
		       "in process %d, the innermost inlined Java method and its line are those of the "
		       "nearest call: for exact ones, start it with -XX:+UnlockDiagnosticVMOptions "
		       "-XX:+DebugNonSafepoints",
		       jvm->process->pid);
	jvm->has_looked_at_flag = true;
}

static void add_methods(struct jvm *jvm, const struct jvm_blob *blob, uint64_t pc,
			struct managed_frame *frame)
{
	uint64_t method = 0;
	uint8_t bytes[16] = {};

	// Each scope leads to the one that it was inlined into, which was written before it.
	for (uint32_t scope = pc < blob->entry ? 0 : scope_at(blob, pc), outer; scope;
	     scope = outer) {
		struct cursor stream = cursor_over(bytes,
						   remote_read_some(jvm->process->pid, bytes,
								    sizeof(bytes),
								    blob->scopes + scope),
						   false);
		outer = jvm_unpack(jvm, &stream);
		method = jvm_word(jvm, blob->metadata +
					       (jvm_unpack(jvm, &stream) - 1) * sizeof(uint64_t));
		int64_t index = (int64_t)jvm_unpack(jvm, &stream) - 1;
		if (stream.failed || outer >= scope)
			break;
		managed_frame_add(frame, jvm_method_frame(jvm, jvm_method_at(jvm, method), index));
	}
	if (frame->count > 1)
		tell_of_safepoints(jvm);
	if (!frame->count || method != blob->method)
		managed_frame_add(frame,
				  jvm_method_frame(jvm, jvm_method_at(jvm, blob->method), -1));
}

const struct jvm_site *jvm_site_at(struct jvm *jvm, uint64_t pc, bool is_return_address)
{
	uint64_t key = pc << 1 | is_return_address;
	struct jvm_site *site = findings_get(jvm->found, JVM_SITES, key);
	if (likely(site && witness_holds(jvm->process, &site->blob->witness)))
		return site;

	struct jvm_blob *blob = blob_at(jvm, pc - is_return_address);
	struct managed_frame named = {};
	if (!blob)
		return NULL;
	if (blob->kind == JVM_BLOB_METHOD)
		add_methods(jvm, blob, pc - is_return_address, &named);
	else
		managed_frame_add(&named, stub_frame(jvm, blob, pc - is_return_address));
	if (!(site = findings_alloc(jvm->found,
				    sizeof(*site) + named.count * sizeof(*named.functions))))
		return NULL;
	*site = (struct jvm_site){ blob,
				   blob->kind,
				   blob->frame_size,
				   pc < blob->entry,
				   is_return_address && pc == blob->deoptimizer,
				   blob->original_pc,
				   .count = named.count };
	memcpy(site->functions, named.functions, named.count * sizeof(*named.functions));
	if (interpreter_read(jvm->process, site->code, sizeof(site->code), pc - JVM_CODE_BEFORE))
		findings_add(jvm->found, JVM_SITES, key, site);
	return site;
}
