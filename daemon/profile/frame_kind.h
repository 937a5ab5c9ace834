#pragma once

/* Batches store these numbers: add at the end. */
enum frame_kind {
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_MARK, /* no code: "[incomplete: reason]" */
	FRAME_JIT,  /* generated code of no known runtime */
	FRAME_GO,
	FRAME_JAVA,
	FRAME_DOTNET,
	FRAME_PYTHON,
	FRAME_JAVASCRIPT,
	FRAME_RUBY,
	FRAME_PHP,
	FRAME_KIND_COUNT,
};

#define INCOMPLETE_PREFIX "[incomplete: "
