#include "runtime/python/layout.h"

#include "base/array.h"
#include "base/text.h"

#define FIELD_COUNT (sizeof(struct python_offsets) / sizeof(uint32_t))
#define MOST_MEMBERS 32
#define FIRST_PUBLISHING_MINOR 13

static const struct version {
	uint32_t minor, free_threaded;
	struct python_offsets offsets;
	/* Where _Py_DebugOffsets has each offset, which then replaces the one above; or 0. */
	struct python_offsets published;
} versions[] = {
#include "runtime/python/versions.inc"
};

/* The start of _Py_DebugOffsets, which no version changes. */
struct published_header {
	char cookie[8];
	uint64_t version, free_threaded;
};

/* PyMemberDef, a part of the stable ABI. */
struct member {
	uint64_t name, type, offset, flags, documentation;
};

static const struct version *find_version(const struct python_build *build)
{
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (versions[i].minor == build->minor &&
		    versions[i].free_threaded == build->free_threaded)
			return &versions[i];
	return NULL;
}

static void take_published(struct python_reader *reader, const struct version *version,
			   uint64_t table)
{
	uint32_t places[FIELD_COUNT], offsets[FIELD_COUNT];

	memcpy(places, &version->published, sizeof(places));
	memcpy(offsets, &version->offsets, sizeof(offsets));
	for (size_t i = 0; i < FIELD_COUNT; i++)
		if (places[i])
			offsets[i] = memory_u32(reader->memory, table + places[i]);
	memcpy(&reader->layout.offsets, offsets, sizeof(offsets));
}

/* The code type lists its attributes with their offsets. */
static bool code_type_agrees(const struct python_reader *reader, uint64_t type)
{
	const struct python_offsets *offsets = &reader->layout.offsets;
	const struct {
		const char *name;
		uint32_t offset;
	} expected[] = {
		{ reader->layout.minor >= 11 ? "co_qualname" : "co_name", offsets->code_name },
		{ reader->layout.minor >= 10 ? "co_linetable" : "co_lnotab", offsets->code_lines },
		{ "co_filename", offsets->code_file },
		{ "co_firstlineno", offsets->code_first_line },
	};
	uint64_t members = memory_u64(reader->memory, type + offsets->type_members);
	size_t agreed = 0;

	for (size_t i = 0; i < MOST_MEMBERS; i++) {
		struct member member;
		char name[32];

		memory_read(reader->memory, members + i * sizeof(member), &member, sizeof(member));
		if (!member.name)
			break;
		memory_read_text(reader->memory, member.name, name, sizeof(name));
		for (size_t j = 0; j < ARRAY_SIZE(expected); j++)
			agreed += text_equal(name, expected[j].name) &&
				  member.offset == expected[j].offset;
	}
	return agreed == ARRAY_SIZE(expected);
}

static void measure_objects(struct python_layout *layout)
{
	const struct python_offsets *offsets = &layout->offsets;

	layout->frame_size = MAX(MAX(offsets->frame_previous, offsets->frame_code) + 8,
				 MAX(offsets->frame_position + 8, offsets->frame_entry + 1));
	layout->code_size =
		MAX(MAX(offsets->code_name, offsets->code_file), offsets->code_lines) + 8;
}

/* The main interpreter is the oldest, at the end of the list. */
static uint64_t find_main_interpreter(const struct python_reader *reader)
{
	const struct python_layout *layout = &reader->layout;
	uint64_t last = 0, next = memory_u64(reader->memory, layout->interpreters);

	/* The budget for reads ends a cycle. */
	for (; next; next = memory_u64(reader->memory, next + layout->offsets.interpreter_next))
		last = next;
	return last;
}

int python_learn_layout(struct python_reader *reader, struct python_build *build,
			struct problem *problem)
{
	struct python_layout *layout = &reader->layout;
	const struct python_offsets *offsets = &layout->offsets;
	const struct version *version;
	uint64_t interpreter, thread;

	if (build->minor >= FIRST_PUBLISHING_MINOR) {
		struct published_header header;

		memory_read(reader->memory, build->runtime, &header, sizeof(header));
		if (memcmp(header.cookie, "xdebugpy", sizeof(header.cookie)) != 0)
			return problem_set(problem, -EAGAIN, "CPython has not started yet");
		build->free_threaded = header.free_threaded;
	}
	version = find_version(build);
	if (!version)
		return problem_set(problem, -ENOTSUP,
				   "CPython 3.%u is not among the versions that hostprof reads, "
				   "3.9 to 3.15; a newer hostprof may read it",
				   build->minor);
	take_published(reader, version, build->runtime);
	layout->minor = build->minor;
	layout->interpreters = build->runtime + offsets->runtime_interpreters;
	measure_objects(layout);

	interpreter = find_main_interpreter(reader);
	thread = memory_u64(reader->memory, interpreter + offsets->interpreter_threads);
	if (!interpreter || !thread)
		return problem_set(problem, -EAGAIN, "CPython has not started yet");
	if (layout->frame_size >= OBJECT_HEAD_SIZE || layout->code_size >= OBJECT_HEAD_SIZE ||
	    !code_type_agrees(reader, build->code_type))
		return problem_set(problem, -ENOTSUP,
				   "this CPython 3.%u lays out its objects unlike the release; "
				   "use a release build without patches to its structures",
				   build->minor);
	/* Not final: that thread may have just ended. */
	if (memory_u64(reader->memory, thread + offsets->thread_interpreter) != interpreter)
		return problem_set(problem, -EAGAIN,
				   "the threads of this CPython 3.%u are not where its release "
				   "keeps them",
				   build->minor);
	layout->holder = offsets->runtime_holder ? build->runtime + offsets->runtime_holder
						 : interpreter + offsets->interpreter_holder;
	return 0;
}
