/* Requests about files. */
#include <malloc.h>

#include "helper/session.h"

struct held_file *session_use_file(struct session *session, uint32_t number)
{
	struct held_file *file = hashmap_get(&session->files, &number, sizeof(number));

	if (file) {
		file->last_use = ++session->uses;
		image_set_dwarf_budget(file->image, session->limits.dwarf_bytes);
	}
	return file;
}

void session_release_file(struct session *session, struct held_file *file)
{
	if (!file || --file->references)
		return;
	session->cached_bytes -= file->counted_bytes;
	image_free(file->image);
	free(file);
}

void session_give_names(struct session *session, struct buffer *answer)
{
	struct frame_names *names = &session->names;
	struct names_header header = { names->function_start, names->kind, names->hidden,
				       names->count };

	answer->failed |= names->lines.failed;
	buffer_add(answer, &header, sizeof(header));
	buffer_add(answer, names->lines.data, names->lines.size);
	frame_names_reset(names);
}

static void recount(struct session *session, struct held_file *file)
{
	session->cached_bytes -= file->counted_bytes;
	file->counted_bytes = image_memory(file->image);
	session->cached_bytes += file->counted_bytes;
}

/* Least recently used first. `spared` may be NULL. */
static void trim_to_budget(struct session *session, const struct held_file *spared)
{
	while (session->cached_bytes > session->limits.cache_bytes) {
		struct held_file *file, *oldest = NULL;

		HASHMAP_FOR_EACH(file, &session->files)
			if (file != spared && file->last_use &&
			    (!oldest || file->last_use < oldest->last_use))
				oldest = file;
		if (!oldest)
			return;
		image_trim(oldest->image);
		oldest->last_use = 0;
		recount(session, oldest);
	}
}

/* Counts what a request has made a file hold, and trims the others. */
static void keep_within_budget(struct session *session, struct held_file *used)
{
	recount(session, used);
	trim_to_budget(session, used);
}

int answer_new_limits(struct session *session, struct request *request, struct buffer *answer)
{
	reader_copy(&request->payload, &session->limits, sizeof(session->limits));
	trim_to_budget(session, NULL);
	malloc_trim(0);
	return 0;
}

int answer_close_file(struct session *session, struct request *request, struct buffer *answer)
{
	session_release_file(session, hashmap_remove(&session->files, &request->subject,
						     sizeof(request->subject)));
	return 0;
}

int answer_open_file(struct session *session, struct request *request, struct buffer *answer)
{
	struct image_options options = { reader_text(&request->payload), &session->finder,
					 session->limits.dwarf_bytes };
	AUTO(image_free) struct image *image = NULL;
	autofree struct held_file *file = calloc(1, sizeof(*file));
	int r = file ? image_open(TAKE_FD(request->fd), &options, &image) : -ENOMEM;

	answer_close_file(session, request, answer);
	if (r < 0 || (r = hashmap_put(&session->files, &request->subject, sizeof(request->subject),
				      file)) < 0)
		return r;

	struct file_answer found = { .runtime = runtime_recognise(image),
				     .info = *image_info(image) };

	buffer_add(answer, &found, sizeof(found));
	*file = (struct held_file){ .image = TAKE_PTR(image),
				    .references = 1,
				    .last_use = ++session->uses };
	keep_within_budget(session, TAKE_PTR(file));
	return 0;
}

int answer_rows(struct session *session, struct request *request, struct buffer *answer)
{
	struct held_file *file = session_use_file(session, request->subject);
	uint64_t start = reader_u64(&request->payload);
	struct image_rows rows = {};

	if (!file)
		return -ENOENT;
	int r = image_rows(file->image, start, start + CODE_PAGE_SIZE, &rows);

	buffer_add(answer, rows.items, rows.count * sizeof(*rows.items));
	free(rows.items);
	keep_within_budget(session, file);
	return r;
}

int answer_names(struct session *session, struct request *request, struct buffer *answer)
{
	struct held_file *file = session_use_file(session, request->subject);

	if (!file)
		return -ENOENT;
	bool intact = image_is_intact(file->image);

	while (reader_left(&request->payload)) {
		uint64_t offset = reader_u64(&request->payload);

		session->names.kind = FRAME_NATIVE;
		if (intact)
			image_name_unchecked(file->image, offset, &session->names);
		session_give_names(session, answer);
	}
	buffer_add(answer, image_info(file->image), sizeof(struct image_info));
	keep_within_budget(session, file);
	return 0;
}

int answer_functions(struct session *session, struct request *request, struct buffer *answer)
{
	struct held_file *file = session_use_file(session, request->subject);

	if (!file)
		return -ENOENT;
	while (reader_left(&request->payload)) {
		const struct image_info *info = image_info(file->image);
		struct image_symbol symbol;
		uint64_t offset = 0;

		if (image_find_symbol(file->image, reader_text(&request->payload), &symbol) < 0 ||
		    image_offset_of(file->image, symbol.address, &offset) < 0 ||
		    offset < info->code_start || offset >= info->code_end)
			offset = 0;
		buffer_add(answer, &offset, sizeof(offset));
	}
	keep_within_budget(session, file);
	return 0;
}
