#include "symbols/answer.h"

#include "helper/protocol.h"

_Static_assert(FRAME_NAMES_MAX_LINES <= PROFILE_MAX_INLINES, "a location holds any answer");

int answer_read_frame(struct reader *answer, struct profile *profile, struct answered_frame *frame)
{
	struct names_header header;

	*frame = (struct answered_frame){};
	reader_copy(answer, &header, sizeof(header));
	if (header.kind >= FRAME_KIND_COUNT || header.kind == FRAME_MARK ||
	    header.kind == FRAME_KERNEL || header.count > FRAME_NAMES_MAX_LINES)
		answer->failed = true;
	for (unsigned i = 0; i < header.count && !answer->failed; i++) {
		uint32_t line = reader_u32(answer);
		const char *function = reader_text(answer), *file = reader_text(answer);

		if (strlen(function) > FRAME_NAMES_LONGEST_TEXT ||
		    strlen(file) > FRAME_NAMES_LONGEST_TEXT)
			answer->failed = true;
		else if (function[0])
			frame->location.lines[frame->location.line_count++] = (struct profile_line){
				profile_add_function(profile, function, file), line
			};
	}
	if (answer->failed) {
		*frame = (struct answered_frame){};
		return -EBADMSG;
	}
	frame->location.kind = header.kind;
	frame->function_start = header.function_start;
	frame->hidden = header.hidden;
	return 0;
}
