/* The tables in turn, as varints, each referring only to those before it. */
#include "format/batch.h"

#include "base/array.h"
#include "base/text.h"
#include "format/protobuf.h"

#define BATCH_VERSION 1

/* Zigzag, so that a small difference of either sign is one byte. */
static void add_signed(struct buffer *out, uint64_t value)
{
	pb_add_varint(out, value << 1 ^ -(value >> 63));
}

static uint64_t read_signed(struct reader *reader)
{
	uint64_t zigzag = reader_uleb(reader);

	return zigzag >> 1 ^ -(zigzag & 1);
}

static void add_text(struct buffer *out, const char *text)
{
	buffer_add(out, text, strlen(text) + 1);
}

/*
 * A table whose entries are runs of 32-bit numbers, without its entry 0. Each number is stored as
 * its difference from the one `stride` places before it, in this entry or the last: entries are
 * numbered in order of first use, so most differences are tiny.
 */
static void encode_runs(const struct intern *table, size_t stride, struct buffer *out)
{
	uint32_t last[2] = {};

	pb_add_varint(out, table->count - 1);
	for (size_t i = 1; i < table->count; i++) {
		size_t size;
		const uint32_t *numbers = intern_get(table, i, &size);

		pb_add_varint(out, size / sizeof(*numbers) / stride);
		for (size_t j = 0; j < size / sizeof(*numbers); j++) {
			add_signed(out, (uint64_t)numbers[j] - last[j % stride]);
			last[j % stride] = numbers[j];
		}
	}
}

static void encode_locations(const struct profile *profile, struct buffer *out)
{
	uint32_t last_function = 0;

	pb_add_varint(out, profile->locations.count);
	for (size_t i = 0; i < profile->locations.count; i++) {
		const struct profile_location *location = profile_location(profile, i);

		pb_add_varint(out, location->address);
		pb_add_varint(out, location->mapping);
		pb_add_varint(out, location->kind << 1 | (location->unnamed != 0));
		pb_add_varint(out, location->line_count);
		for (size_t j = 0; j < location->line_count; j++) {
			add_signed(out, (uint64_t)location->lines[j].function - last_function);
			pb_add_varint(out, location->lines[j].line);
			last_function = location->lines[j].function;
		}
	}
}

static void encode_samples(const struct profile *profile, struct buffer *out)
{
	uint32_t last_stack = 0;

	pb_add_varint(out, profile->event_count);
	for (size_t i = 0; i < profile->event_count; i++) {
		pb_add_varint(out, profile->events[i].name);
		pb_add_varint(out, profile->events[i].period);
	}
	pb_add_varint(out, profile->sample_count);
	for (size_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];

		pb_add_varint(out, sample->event);
		add_signed(out, (uint64_t)sample->stack - last_stack);
		pb_add_varint(out, sample->process);
		pb_add_varint(out, sample->thread);
		add_signed(out, sample->count);
		add_signed(out,
			   sample->value - sample->count * profile->events[sample->event].period);
		last_stack = sample->stack;
	}
}

int batch_encode(const struct profile *profile, struct buffer *out)
{
	pb_add_varint(out, BATCH_VERSION);
	pb_add_varint(out, profile->start_ns);
	pb_add_varint(out, profile->duration_ns);
	pb_add_varint(out, profile->taken);
	pb_add_varint(out, profile->lost);
	pb_add_varint(out, profile->strings.count - 1);
	for (size_t i = 1; i < profile->strings.count; i++)
		add_text(out, profile_string(profile, i));
	encode_runs(&profile->mappings, 2, out);
	encode_runs(&profile->functions, 2, out);
	encode_locations(profile, out);
	encode_runs(&profile->stacks, 1, out);
	encode_runs(&profile->label_sets, 2, out);
	encode_samples(profile, out);
	return buffer_status(out);
}

struct decoder {
	struct reader in;
	struct profile *profile;
	uint32_t *run;
	size_t run_capacity;
};

static void decoder_clear(struct decoder *decoder)
{
	profile_free(decoder->profile);
	free(decoder->run);
}

static bool is_going(const struct decoder *decoder)
{
	return !decoder->in.failed && !decoder->profile->failed;
}

static uint32_t below(struct decoder *decoder, uint64_t number, uint64_t limit)
{
	decoder->in.failed |= number >= limit;
	return number < limit ? number : 0;
}

static uint32_t read_below(struct decoder *decoder, uint64_t limit)
{
	return below(decoder, reader_uleb(&decoder->in), limit);
}

/* Everything that is counted takes at least a byte. */
static uint32_t read_count(struct decoder *decoder)
{
	return read_below(decoder, MIN(reader_left(&decoder->in), UINT32_MAX));
}

/* An entry that is there twice would shift the numbers of all that follow. */
static void append(struct decoder *decoder, struct intern *table, const void *data, size_t size)
{
	size_t expected = table->count;
	int number = intern_add(table, data, size);

	decoder->profile->failed |= number < 0;
	decoder->in.failed |= (size_t)number != expected;
}

static void decode_strings(struct decoder *decoder)
{
	for (size_t left = read_count(decoder); left && is_going(decoder); left--) {
		const char *text = reader_text(&decoder->in);
		size_t length = strlen(text);

		decoder->in.failed |= !text_is_utf8(text, length);
		append(decoder, &decoder->profile->strings, text, length);
	}
}

/* `most` is the greatest length of a run, in strides, and `least` the smallest. */
static void decode_runs(struct decoder *decoder, struct intern *table, size_t stride, size_t least,
			size_t most, const struct intern *referred)
{
	uint32_t last[2] = {};

	for (size_t left = read_count(decoder); left && is_going(decoder); left--) {
		size_t length = read_count(decoder);

		decoder->in.failed |= length < least || length > most;
		length *= stride;
		if (ARRAY_RESERVE(decoder->run, decoder->run_capacity, length) < 0) {
			decoder->profile->failed = true;
			return;
		}
		for (size_t i = 0; i < length; i++) {
			uint64_t number = last[i % stride] + read_signed(&decoder->in);

			last[i % stride] = below(decoder, number, referred->count);
			decoder->run[i] = last[i % stride];
		}
		append(decoder, table, decoder->run, length * sizeof(*decoder->run));
	}
}

static void decode_locations(struct decoder *decoder)
{
	struct profile *profile = decoder->profile;
	struct reader *in = &decoder->in;
	uint32_t function = 0;

	for (size_t left = read_count(decoder); left && is_going(decoder); left--) {
		struct profile_location location = { .address = reader_uleb(in) };

		location.mapping = read_below(decoder, profile->mappings.count);

		uint64_t kind = reader_uleb(in);

		/* A later version may know more runtimes. */
		location.kind = kind >> 1 < FRAME_KIND_COUNT ? kind >> 1 : FRAME_JIT;
		location.unnamed = kind & 1;
		location.line_count = read_below(decoder, PROFILE_MAX_INLINES + 1);
		in->failed |= !location.line_count;
		for (size_t i = 0; i < location.line_count; i++) {
			function = below(decoder, function + read_signed(in),
					 profile->functions.count);
			location.lines[i] = (struct profile_line){ function, reader_uleb(in) };
		}
		append(decoder, &profile->locations, &location,
		       offsetof(struct profile_location, lines) +
			       location.line_count * sizeof(*location.lines));
	}
}

static void decode_samples(struct decoder *decoder)
{
	struct profile *profile = decoder->profile;
	struct reader *in = &decoder->in;
	struct profile_sample sample = {};

	for (size_t i = 0, count = read_count(decoder); i < count && is_going(decoder); i++) {
		const char *name =
			profile_string(profile, read_below(decoder, profile->strings.count));

		if (profile_add_event(profile, name, reader_uleb(in)) != i)
			in->failed = true;
	}
	for (uint64_t left = reader_uleb(in); left; left--) {
		sample.event = read_below(decoder, profile->event_count);
		sample.stack =
			below(decoder, sample.stack + read_signed(in), profile->stacks.count);
		sample.process = read_below(decoder, profile->label_sets.count);
		sample.thread = read_below(decoder, profile->label_sets.count);
		sample.count = (int64_t)read_signed(in);

		uint64_t rest = read_signed(in);

		if (!is_going(decoder))
			return;
		sample.value =
			(int64_t)(rest + sample.count * profile->events[sample.event].period);
		in->failed |= sample.count == INT64_MIN || sample.value == INT64_MIN;
		profile_add_sample(profile, &sample);
	}
}

int batch_decode(const void *data, size_t size, struct profile **out)
{
	AUTO_CLEAR(decoder_clear) struct decoder decoder = { .in = reader_of(data, size) };
	uint64_t version = reader_uleb(&decoder.in);

	if (version != BATCH_VERSION)
		return version ? -EPROTONOSUPPORT : -EBADMSG;
	if (profile_new(&decoder.profile) < 0)
		return -ENOMEM;

	struct profile *profile = decoder.profile;

	profile->start_ns = reader_uleb(&decoder.in);
	profile->duration_ns = reader_uleb(&decoder.in);
	profile->taken = reader_uleb(&decoder.in);
	profile->lost = reader_uleb(&decoder.in);
	decode_strings(&decoder);
	decode_runs(&decoder, &profile->mappings, 2, 1, 1, &profile->strings);
	decode_runs(&decoder, &profile->functions, 2, 1, 1, &profile->strings);
	decode_locations(&decoder);
	decode_runs(&decoder, &profile->stacks, 1, 1, SIZE_MAX, &profile->locations);
	decode_runs(&decoder, &profile->label_sets, 2, 1, SIZE_MAX, &profile->strings);
	decode_samples(&decoder);
	if (profile->failed)
		return -ENOMEM;
	if (decoder.in.failed || reader_left(&decoder.in))
		return -EBADMSG;
	*out = TAKE_PTR(decoder.profile);
	return 0;
}
